package qvd

import (
	"math/bits"
	"slices"
)

const nullBias = -2

// layout is where things stand in a file, as its header gives it.
type layout struct {
	fields      []fieldLayout
	rows        int
	recordSize  int
	indexOffset int64 // from the start of the body, like every offset
}

type fieldLayout struct {
	bit, width, bias int
	symbols          int
	offset, length   int64
}

func (l *layout) indexLength() int64 { return int64(l.rows) * int64(l.recordSize) }

// arrange gives each field its bits, from its symbols and bias alone. It fills
// one 64-bit word after another with the widest fields that fit, and returns
// the fields of each word.
func (l *layout) arrange() (words [][]int) {
	var byWidth [33][]int
	left := 0
	for i := range l.fields {
		if f := &l.fields[i]; f.symbols > 0 || f.bias != 0 {
			f.width = bits.Len(uint(f.symbols - 1 - f.bias))
		}
		if width := l.fields[i].width; width > 0 {
			byWidth[width] = append(byWidth[width], i)
			left++
		}
	}
	if left == 0 {
		last := len(l.fields) - 1
		l.fields[last].width, l.recordSize = 8, 1
		return [][]int{{last}}
	}
	for left > 0 {
		var word []int
		free := 64
		for width := len(byWidth) - 1; width > 0; width-- {
			n := min(len(byWidth[width]), free/width)
			word, byWidth[width] = append(word, byWidth[width][:n]...), byWidth[width][n:]
			free, left = free-n*width, left-n
		}
		if left == 0 {
			free %= 8
		}
		l.place(word, free)
		words = append(words, word)
	}
	return words
}

// place appends a word to the record. The narrowest fields take the padding,
// so that none grows past 32 bits.
func (l *layout) place(word []int, padding int) {
	for range padding {
		narrowest := slices.MinFunc(word, func(a, b int) int { return l.fields[a].width - l.fields[b].width })
		l.fields[narrowest].width++
	}
	bit := 8 * l.recordSize
	for _, i := range word {
		l.fields[i].bit = bit
		bit += l.fields[i].width
	}
	l.recordSize = bit / 8
}
