package qvd

import (
	"io"
	"sync"
)

const writebackBytes = 4 << 20

// output appends to a file and sums what it appends.
type output struct {
	w    io.WriterAt
	size int64
	sum  checksum

	// The disk starts on the bytes while later ones are computed, which
	// leaves little for the caller's sync to wait for.
	written   chan int64
	announced int64
	writeback sync.WaitGroup
}

func newOutput(w io.WriterAt) *output {
	o := &output{w: w, written: make(chan int64, 1)}
	o.writeback.Go(func() {
		var from int64
		for to := range o.written {
			startWriteback(w, from, to-from)
			from = to
		}
	})
	return o
}

func (o *output) write(b []byte) error {
	if _, err := o.w.WriteAt(b, o.size); err != nil {
		return err
	}
	o.sum.add(b)
	o.size += int64(len(b))
	// Whole multiples only: a page that is still being filled would be written twice.
	if whole := o.size &^ (writebackBytes - 1); whole > o.announced {
		select {
		case o.written <- whole:
			o.announced = whole
		default:
		}
	}
	return nil
}

func (o *output) close() {
	close(o.written)
	o.writeback.Wait()
}
