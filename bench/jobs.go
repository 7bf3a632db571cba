//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/qvdelta/qvdelta/qvd"
)

// fileJob does one piece of work on files, and prints the seconds that it took.
func fileJob(name string, args []string) {
	start := time.Now()
	switch name {
	case "splice":
		splice(args[0], args[1], args[2])
	case "copy":
		from := must(os.Open(args[0]))
		create(args[1], func(to *os.File) { must(io.Copy(to, from)) })
	case "extract":
		extract(args[0], args[1], args[2])
	case "agree":
		want := digest(args[0])
		for _, other := range args[1:] {
			if got := digest(other); got != want {
				check(fmt.Errorf("%s holds %s, and %s holds %s", args[0], want, other, got))
			}
		}
	default:
		check(fmt.Errorf("unexpected argument %q", name))
	}
	fmt.Println(time.Since(start).Seconds())
}

func create(path string, fill func(*os.File)) {
	file := must(os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666))
	fill(file)
	check(file.Sync())
	check(file.Close())
}

// load returns rows, and their first field, which is the key.
func load(fields int, all iter.Seq2[[]qvd.Value, error]) (rows, keys *qvd.Table) {
	rows, keys = qvd.NewTable(fields), qvd.NewTable(1)
	for row, err := range all {
		check(err)
		keys.Add(row[0])
		for _, value := range row {
			rows.Add(value)
		}
	}
	return rows, keys
}

// splice does what the peers' merges do: it reads both files and writes the third.
func splice(oldPath, deltaPath, out string) {
	old := must(qvd.Open(oldPath))
	rows, keys := load(len(old.Header().Fields), must(qvd.Open(deltaPath)).Rows())
	create(out, func(file *os.File) {
		must(qvd.Splice(file, old.Header(), old, qvd.Delta{Key: []int{0}, Remove: keys, Add: rows}))
	})
}

// extract writes the rows of the keys that a text file lists.
func extract(from, list, out string) {
	source, keys := must(qvd.Open(from)), qvd.NewTable(1)
	for key := range strings.FieldsSeq(string(must(os.ReadFile(list)))) {
		keys.AddText([]byte(key))
	}
	rows, _ := load(len(source.Header().Fields), source.Select([]int{0}, keys))
	create(out, func(file *os.File) { must(qvd.Write(file, source.Header(), rows)) })
}

// digest sums rows up in any order. Numbers are rounded well below a second, since libraries
// differ in the last bit of a timestamp.
func digest(pattern string) string {
	var rows, sum uint64
	var line []byte
	for _, path := range must(filepath.Glob(pattern)) {
		file := must(qvd.Open(path))
		for row, err := range file.Rows() {
			check(err)
			line = line[:0]
			for _, value := range row {
				if value.Kind == qvd.Text {
					line = append(append(line, value.Text...), 0)
				} else if value.Kind != qvd.Null {
					line = binary.LittleEndian.AppendUint64(line, uint64(int64(math.Round(value.Number*864000))))
				}
			}
			rows, sum = rows+1, sum+xxh3.Hash(line)
		}
		check(file.Close())
	}
	if rows == 0 {
		check(fmt.Errorf("%s holds no rows", pattern))
	}
	return fmt.Sprintf("%d rows of digest %016x", rows, sum)
}
