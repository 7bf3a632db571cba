package qvd_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/qvdelta/qvdelta/qvd"
)

func TestStreamReadsWhatWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows []row
	for i := range 20_000 { // the texts overflow what is held, and come back after that
		n := random.IntN(15_000)
		long := strings.Repeat("x", 2000)
		if i%5000 == 0 {
			long = strings.Repeat(long, 100) // past the reader's buffer
		}
		rows = append(rows, row{number(float64(i) / 2), text(fmt.Sprint(n, long)), []qvd.Value{null, text(""), dual(float64(n), fmt.Sprint("0", n))}[i%3]})
	}
	if got := collect(t, open(t, write(t, header(3), rows...)).Stream()); !reflect.DeepEqual(got, rows) {
		t.Error("other rows came back")
	}
}

func TestAHeaderOfNothingButMarkupIsRefused(t *testing.T) {
	for _, markup := range []string{strings.Repeat("<a>", 5<<20), "<a" + strings.Repeat(` b=""`, 2<<20) + "/>"} {
		_, err := newFile([]byte(strings.Replace(foreign, "<Fields>", markup+"<Fields>", 1)))
		if !errors.Is(err, qvd.ErrTooLarge) {
			t.Errorf("%.12s…: %v", markup, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	h, rows := sample()
	f.Add([]byte(foreign))
	f.Add(write(f, h, rows...))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := newFile(data)
		if err != nil {
			return
		}
		want, wantErr := tryCollect(file.Rows())
		got, err := tryCollect(file.Stream())
		// As text, since a NaN equals nothing.
		if (err == nil) != (wantErr == nil) || err != nil && !errors.Is(err, qvd.ErrDamaged) || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("Stream gives %v, %v, and Rows %v, %v", got, err, want, wantErr)
		}
	})
}
