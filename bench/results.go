//go:build linux

package main

import (
	"fmt"
	"html"
	"log"
	"slices"
	"strings"
)

// sample is one run. Its memory is the peak resident size in MiB, or 0 where the work is the server's.
type sample struct{ seconds, memory float64 }

func (s sample) then(next sample) sample {
	return sample{s.seconds + next.seconds, max(s.memory, next.memory)}
}

func (s sample) timeOnly() sample { return sample{seconds: s.seconds} }

func (s sample) String() string {
	text := fmt.Sprintf("%.3g s", s.seconds)
	if s.memory > 0 {
		text += fmt.Sprintf(", %.0f MiB", s.memory)
	}
	return text
}

func median(samples []sample) sample {
	var seconds, memory []float64
	for _, s := range samples {
		seconds, memory = append(seconds, s.seconds), append(memory, s.memory)
	}
	slices.Sort(seconds)
	slices.Sort(memory)
	return sample{seconds[len(samples)/2], memory[len(samples)/2]}
}

type result struct {
	work, peer   string // peer is empty for a figure that stands alone
	ours, theirs []sample
}

func (r *result) ratio() string {
	times := median(r.theirs).seconds / median(r.ours).seconds
	if times < 1 {
		return fmt.Sprintf("%.2f× as long", 1/times)
	}
	return fmt.Sprintf("%.1f× faster", times)
}

type results struct {
	all   []*result
	notes []string
}

func (rs *results) compare(work string, ours sample, peer string, theirs sample) {
	log.Printf("%s: %s; %s %s", work, ours, peer, theirs)
	at := slices.IndexFunc(rs.all, func(r *result) bool { return r.work == work && r.peer == peer })
	if at < 0 {
		at, rs.all = len(rs.all), append(rs.all, &result{work: work, peer: peer})
	}
	r := rs.all[at]
	r.ours, r.theirs = append(r.ours, ours), append(r.theirs, theirs)
}

func (rs *results) measure(work string, ours sample) { rs.compare(work, ours, "", sample{}) }

func (rs *results) note(format string, args ...any) {
	rs.notes = append(rs.notes, fmt.Sprintf(format, args...))
}

// print writes the medians as Markdown.
func (rs *results) print() {
	fmt.Print("\n| Work | qvdelta | Beside | It takes | Ratio |\n|---|---|---|---|---|\n")
	for _, r := range rs.all {
		if r.peer == "" {
			fmt.Printf("| %s | %s | | | |\n", r.work, median(r.ours))
		} else {
			fmt.Printf("| %s | %s | %s | %s | %s |\n", r.work, median(r.ours), r.peer, median(r.theirs), r.ratio())
		}
	}
	fmt.Print("\n", strings.Join(rs.notes, "\n"), "\n")
}

// chart draws the comparisons with qvdrs and the classic script, as bars on one scale.
func (rs *results) chart() []byte {
	shown := slices.DeleteFunc(slices.Clone(rs.all), func(r *result) bool {
		return !strings.Contains(r.peer, "qvdrs") && !strings.Contains(r.peer, "classic")
	})
	longest := 0.0
	for _, r := range shown {
		longest = max(longest, median(r.ours).seconds, median(r.theirs).seconds)
	}
	const step, barWidth = 66, 500
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>`+"\n", step*len(shown)+12)
	for i, r := range shown {
		y := 22 + step*i
		svg = fmt.Appendf(svg, `<text x="12" y="%d" font-weight="bold">%s: %s</text>`+"\n", y, html.EscapeString(r.work), r.ratio())
		bar := func(y int, s sample, name, colour string) {
			width := barWidth * s.seconds / longest
			svg = fmt.Appendf(svg, `<rect x="12" y="%d" width="%.1f" height="14" fill="%s"/><text x="%.1f" y="%d">%.3g s, %s</text>`+"\n",
				y, width, colour, 18+width, y+12, s.seconds, html.EscapeString(name))
		}
		bar(y+7, median(r.ours), "qvdelta", "#0a7d4b")
		bar(y+24, median(r.theirs), r.peer, "#a9b0b8")
	}
	return append(svg, "</svg>\n"...)
}
