package qvd_test

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/qvdelta/qvdelta/qvd"
)

type row = []qvd.Value

var null qvd.Value

func number(n float64) qvd.Value         { return qvd.Value{Kind: qvd.Number, Number: n} }
func text(s string) qvd.Value            { return qvd.Value{Kind: qvd.Text, Text: s} }
func dual(n float64, s string) qvd.Value { return qvd.Value{Kind: qvd.Dual, Number: n, Text: s} }

// memory is a file in memory.
type memory []byte

func (m *memory) WriteAt(b []byte, at int64) (int, error) {
	*m = append(*m, make([]byte, max(0, int(at)+len(b)-len(*m)))...)
	return copy((*m)[at:], b), nil
}

func header(fields int) qvd.Header {
	h := qvd.Header{Table: "T", Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	for i := range fields {
		h.Fields = append(h.Fields, qvd.Field{Name: fmt.Sprint("f", i)})
	}
	return h
}

func table(fields int, rows ...row) *qvd.Table {
	t := qvd.NewTable(fields)
	for _, r := range rows {
		for _, v := range r {
			t.Add(v)
		}
	}
	return t
}

func write(t testing.TB, h qvd.Header, rows ...row) []byte {
	t.Helper()
	var m memory
	if _, err := qvd.Write(&m, h, table(len(h.Fields), rows...)); err != nil {
		t.Fatal(err)
	}
	return m
}

func newFile(b []byte) (*qvd.File, error) { return qvd.NewFile(bytes.NewReader(b), int64(len(b))) }

func open(t testing.TB, b []byte) *qvd.File {
	t.Helper()
	f, err := newFile(b)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func splice(t testing.TB, old []byte, d qvd.Delta) ([]byte, qvd.Result) {
	t.Helper()
	var m memory
	f := open(t, old)
	result, err := qvd.Splice(&m, f.Header(), f, d)
	if err != nil {
		t.Fatal(err)
	}
	return m, result
}

func tryCollect(rows iter.Seq2[row, error]) ([]row, error) {
	var all []row
	for r, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, slices.Clone(r))
	}
	return all, nil
}

func collect(t testing.TB, rows iter.Seq2[row, error]) []row {
	t.Helper()
	all, err := tryCollect(rows)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func save(t testing.TB, b []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.qvd")
	if err := os.WriteFile(path, b, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func body(file []byte) []byte { return file[bytes.IndexByte(file, 0)+1:] }

// sample holds every kind of symbol, tag and width.
func sample() (qvd.Header, []row) {
	h := header(0)
	h.Table, h.Creator, h.Comment = "ORDERS", "tests", "a <sample>"
	h.Lineage = []qvd.Lineage{{Discriminator: "source;", Statement: "SELECT 1"}}
	h.Fields = []qvd.Field{
		{Name: "id", Format: qvd.Format{Type: "ASCII"}},
		{Name: "désignation", Comment: "R&D", Format: qvd.Format{Type: "ASCII"}},
		{Name: "day", Format: qvd.Format{Type: "DATE", Pattern: "YYYY-MM-DD"}},
		{Name: "at", Format: qvd.Format{Type: "TIMESTAMP"}},
		{Name: "price", Format: qvd.Format{Type: "FIX", Decimals: 2, UseThousands: true, Decimal: ",", Thousands: " "}},
		{Name: "count", Format: qvd.Format{Type: "INTEGER"}},
		{Name: "mixed"}, {Name: "constant"}, {Name: "nothing"},
	}
	return h, []row{
		{text("A"), text("écran"), number(45000), number(45000.5), number(9.99), number(-1 << 31), dual(7, "007"), text("x"), null},
		{text("A"), text(""), number(-1), number(45001), number(10), number(1 << 31), text("seven"), text("x"), null},
		{text("B"), null, null, number(45000.5), number(1e300), number(0), dual(0.5, "50%"), text("x"), null},
	}
}
