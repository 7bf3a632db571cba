package qvd_test

import (
	"fmt"
	"log"
	"os"

	"github.com/qvdelta/qvdelta/qvd"
)

func ExampleOpen() {
	f, err := qvd.Open("testdata/golden.qvd")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Header().Table, f.Len(), f.Verify())
	for row, err := range f.Rows() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row[0].Text, row[4].Number)
	}
	_ = f.Close()
	// Output:
	// ORDERS 3 <nil>
	// A 9.99
	// A 10
	// B 1e+300
}

func ExampleWrite() {
	h := qvd.Header{Table: "STOCK", Fields: []qvd.Field{
		{Name: "product", Format: qvd.Format{Type: "ASCII"}},
		{Name: "quantity", Format: qvd.Format{Type: "INTEGER"}},
	}}
	rows := qvd.NewTable(len(h.Fields))
	rows.AddText([]byte("mouse"))
	rows.AddNumber(3)
	rows.AddText([]byte("screen"))
	rows.AddNull()

	out, err := os.CreateTemp("", "stock")
	if err != nil {
		log.Fatal(err)
	}
	result, err := qvd.Write(out, h, rows)
	fmt.Println(result.Rows, err)
	_, _ = out.Close(), os.Remove(out.Name())
	// Output: 2 <nil>
}

// Order A loses its two rows and gets one. Order Z was never there.
func ExampleSplice() {
	old, err := qvd.Open("testdata/golden.qvd")
	if err != nil {
		log.Fatal(err)
	}
	h := old.Header()
	d := qvd.Delta{Key: []int{0}, Remove: qvd.NewTable(1), Add: qvd.NewTable(len(h.Fields))}
	d.Remove.AddText([]byte("A"))
	d.Remove.AddText([]byte("Z"))
	d.Add.AddText([]byte("A"))
	for range h.Fields[1:] {
		d.Add.AddNull()
	}

	out, err := os.CreateTemp("", "orders")
	if err != nil {
		log.Fatal(err)
	}
	result, err := qvd.Splice(out, h, old, d)
	fmt.Println(result.Rows, result.Removed, result.Matched, err)
	_, _, _ = old.Close(), out.Close(), os.Remove(out.Name())
	// Output: 2 2 [true false] <nil>
}
