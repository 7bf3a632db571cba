package qvd_test

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/qvdelta/qvdelta/qvd"
)

const linesPerOrder, orderFields = 5, 10

// shape is a million orders of five lines and ten fields, unless the
// environment asks for other numbers of orders or of copies of the fields.
type shape struct{ orders, copies int }

func benchShape(b *testing.B) shape {
	setting := func(name string, n int) int {
		if text := os.Getenv(name); text != "" {
			var err error
			n, err = strconv.Atoi(text)
			must(b, err)
		}
		return n
	}
	return shape{setting("QVD_BENCH_ORDERS", 1_000_000), setting("QVD_BENCH_COPIES", 1)}
}

func (s shape) header() qvd.Header { return header(orderFields * s.copies) }

func orderKey(buf []byte, order int) []byte {
	return strconv.AppendInt(append(buf[:0], "CMD-"...), int64(order), 10)
}

// table holds one order in every step.
func (s shape) table(first, step int) *qvd.Table {
	t := qvd.NewTable(orderFields * s.copies)
	random := rand.NewPCG(uint64(first), uint64(step))
	statuses := [][]byte{[]byte("SAISIE"), []byte("VALIDEE"), []byte("LIVREE"), []byte("FACTUREE")}
	products := make([][]byte, 5000)
	for i := range products {
		products[i] = strconv.AppendInt([]byte("PRODUIT-"), int64(i), 10)
	}
	var key []byte
	for order := first; order < s.orders; order += step {
		key = orderKey(key, order)
		client := random.Uint64()
		for line := range linesPerOrder {
			for range s.copies {
				t.AddText(key)
				t.AddNumber(float64(line + 1))
				t.AddNumber(float64(client % 50000))
				t.AddNumber(float64(43831 + order/500))
				t.AddText(products[random.Uint64()%5000])
				t.AddText(statuses[client>>62])
				t.AddNumber(float64(1 + random.Uint64()%20))
				t.AddNumber(float64(random.Uint64()%200000) / 100)
				t.AddNumber(float64(random.Uint64()%50000) / 100)
				t.AddNumber(43831 + float64(order)*172/86400)
			}
		}
	}
	return t
}

// delta replaces 1% of the orders.
func (s shape) delta(first int) qvd.Delta {
	keys := qvd.NewTable(1)
	for order := first; order < s.orders; order += 100 {
		keys.AddText(orderKey(nil, order))
	}
	return qvd.Delta{Key: []int{0}, Remove: keys, Add: s.table(first, 100)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// synced fills a new file and syncs it. Removing the previous one is not timed.
func synced(b *testing.B, path string, fill func(*os.File) (qvd.Result, error)) {
	b.StopTimer()
	must(b, os.RemoveAll(path))
	b.StartTimer()
	file, err := os.Create(path)
	must(b, err)
	result, err := fill(file)
	must(b, err)
	must(b, file.Sync())
	must(b, file.Close())
	b.SetBytes(result.Bytes)
}

func spliceFile(b *testing.B, to, from string, d qvd.Delta) {
	old, err := qvd.Open(from)
	must(b, err)
	synced(b, to, func(w *os.File) (qvd.Result, error) { return qvd.Splice(w, old.Header(), old, d) })
	must(b, old.Close())
}

func BenchmarkAdd(b *testing.B) {
	s := benchShape(b)
	b.ReportAllocs()
	for b.Loop() {
		must(b, s.table(0, 1).Err())
	}
}

func BenchmarkWrite(b *testing.B) {
	s := benchShape(b)
	t, path := s.table(0, 1), filepath.Join(b.TempDir(), "new")
	b.ReportAllocs()
	for b.Loop() {
		synced(b, path, func(w *os.File) (qvd.Result, error) { return qvd.Write(w, s.header(), t) })
	}
}

// BenchmarkDelta times a splice beside a copy of the same file, each with its
// sync. The file has been spliced before, as in the steady state.
func BenchmarkDelta(b *testing.B) {
	s, dir := benchShape(b), b.TempDir()
	old, next := filepath.Join(dir, "old"), filepath.Join(dir, "next")
	synced(b, next, func(w *os.File) (qvd.Result, error) { return qvd.Write(w, s.header(), s.table(0, 1)) })
	spliceFile(b, old, next, s.delta(3))
	d := s.delta(7)
	b.Run("Splice", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			spliceFile(b, next, old, d)
		}
	})
	b.Run("Copy", func(b *testing.B) {
		for b.Loop() {
			from, err := os.Open(old)
			must(b, err)
			synced(b, next, func(w *os.File) (qvd.Result, error) {
				// The wrappers keep a file system from sharing blocks instead of copying them.
				n, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{from}, make([]byte, 1<<20))
				return qvd.Result{Bytes: n}, err
			})
			must(b, from.Close())
		}
	})
}
