package qvd

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// Result describes a written file.
type Result struct {
	Rows    int
	Removed int // rows of the old file left out
	// Matched says, for each row ever added to Delta.Remove, whether the old
	// file had that key.
	Matched []bool
	// Respelled lists the numbers that came with several spellings, sorted by
	// field and number. It covers the surviving old rows and every row added
	// to the Table, dropped or not. A bare number counts as a spelling.
	Respelled []Spelling
	Bytes     int64
}

// Spelling names a number whose spellings were merged into one symbol.
type Spelling struct {
	Field  int
	Number float64
}

// Write writes the live rows of t as a QVD file, with a checksum, from offset 0
// of an empty w. It calls w from one goroutine, and does not sync it. After an
// error, what was written is of no use.
func Write(w io.WriterAt, h Header, t *Table) (Result, error) {
	if t == nil {
		return Result{}, errors.New("no table to write")
	}
	if err := checkHeader(h); err != nil {
		return Result{}, err
	}
	if err := t.check(h.Fields); err != nil {
		return Result{}, err
	}
	rows := newPart(t.source())
	if err := rows.number(); err != nil {
		return Result{}, err
	}
	result, err := writeParts(w, h, rows)
	result.Respelled = spellings(nil, rows.fields)
	return result, err
}

// A run is about a chunk's worth of a field's symbols.
type run struct {
	from  *symbols
	ids   []uint32
	bytes int
}

// writeParts writes a file with the rows of each numbered part in turn.
func writeParts(w io.WriterAt, h Header, parts ...*part) (Result, error) {
	l := layout{fields: make([]fieldLayout, len(h.Fields))}
	for _, p := range parts {
		l.rows += p.live
	}
	if l.rows > MaxRows {
		return Result{}, tooLarge("rows", MaxRows)
	}
	h.Fields = slices.Clone(h.Fields)
	runs := make([][]run, len(h.Fields))
	_ = each(len(h.Fields), func(i int) error {
		var c content
		l.fields[i], runs[i], c = planField(parts, i)
		h.Fields[i].Tags = c.tags(h.Fields[i].Format.Type)
		return nil
	})
	for i := range l.fields {
		l.fields[i].offset = l.indexOffset
		l.indexOffset += l.fields[i].length
	}
	words := l.arrange()
	header, digitsAt := formatHeader(h, &l)
	if len(header) > MaxHeaderBytes {
		return Result{}, tooLarge("bytes of header", MaxHeaderBytes)
	}

	out := newOutput(w)
	defer out.close()
	if err := out.write(header); err != nil {
		return Result{}, err
	}
	if err := writeSymbols(out, slices.Concat(runs...)); err != nil {
		return Result{}, err
	}
	for _, p := range parts {
		if err := writeRecords(out, p, &l, words); err != nil {
			return Result{}, err
		}
	}
	if _, err := w.WriteAt(out.sum.digits(), int64(digitsAt)); err != nil {
		return Result{}, fmt.Errorf("write the checksum: %w", err)
	}
	return Result{Rows: l.rows, Bytes: out.size}, nil
}

// planField measures a field's new symbol table, which the header must describe
// before it is written, and settles the new codes.
func planField(parts []*part, field int) (f fieldLayout, runs []run, c content) {
	for _, p := range parts {
		n := &p.fields[field]
		if n.hasNull {
			f.bias = nullBias
		}
		f.symbols += len(n.order)
		first, size := 0, 0
		for i, id := range n.order {
			sym := n.at(id)
			c.add(sym)
			if size += len(sym); size >= chunkBytes || i == len(n.order)-1 {
				runs = append(runs, run{&n.symbols, n.order[first : i+1], size})
				f.length += int64(size)
				first, size = i+1, 0
			}
		}
	}
	for _, p := range parts {
		p.fields[field].finish(f.bias)
	}
	return f, runs, c
}

func writeSymbols(out *output, runs []run) error {
	return inOrder(len(runs), func(buf *[]byte, i int) error {
		*buf = runs[i].from.appendAll(slices.Grow((*buf)[:0], runs[i].bytes), runs[i].ids)
		return nil
	}, func(buf *[]byte, _ int) error { return out.write(*buf) })
}

func writeRecords(out *output, p *part, l *layout, words [][]int) error {
	return inOrder(p.chunks(), func(w *packer, i int) error {
		if err := p.load(&w.chunk, i); err != nil {
			return err
		}
		return w.pack(p, l, words)
	}, func(w *packer, _ int) error { return out.write(w.out) })
}
