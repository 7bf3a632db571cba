package qvd

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// each runs n independent steps on every core, and returns the error of the
// first step that failed.
func each(n int, step func(i int) error) error {
	var (
		next atomic.Int64
		wg   sync.WaitGroup
	)
	errs := make([]error, n)
	for range min(n, runtime.GOMAXPROCS(0)) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				errs[i] = step(i)
			}
		})
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// inOrder runs prepare for n steps on every core, and finish for one step
// after another on the caller's goroutine. A step has the same W in both, and
// each W is given steps in rising order. It stops at the first error.
func inOrder[W any](n int, prepare, finish func(w *W, i int) error) error {
	type worker struct {
		state W
		ready chan error
		free  chan struct{}
	}
	// Two more than cores, so that cores stay busy while a step is finished.
	workers := make([]worker, min(n, runtime.GOMAXPROCS(0)+2))
	stop := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(stop)
	for first := range workers {
		w := &workers[first]
		w.ready, w.free = make(chan error, 1), make(chan struct{}, 1)
		wg.Go(func() {
			for i := first; i < n; i += len(workers) {
				w.ready <- prepare(&w.state, i)
				select {
				case <-w.free:
				case <-stop:
					return
				}
			}
		})
	}
	for i := range n {
		w := &workers[i%len(workers)]
		if err := <-w.ready; err != nil {
			return err
		}
		if err := finish(&w.state, i); err != nil {
			return err
		}
		w.free <- struct{}{}
	}
	return nil
}
