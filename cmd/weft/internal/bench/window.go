package bench

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

// withWindow makes a figure on a new window, to which this rank gives n elements. It frees
// the window only after a success, since a rank that fails would wait in Free for the others.
func withWindow[T byte | number](r *rank, n int, run func(*comm.Window[T]) (float64, error)) (float64, error) {
	w, err := comm.NewWindow[T](r.ctx, r.world, n)
	if err != nil {
		return 0, err
	}
	figure, err := run(w)
	if err != nil {
		return 0, err
	}
	return figure, w.Free(r.ctx)
}

// In put, accumulate and fetchAdd, rank 0 works alone on the window of rank 1, which waits in a Fence.

func put(r *rank, f Figure) (float64, error) {
	size := 0
	if r.id < 2 {
		size = f.Bytes
	}
	return withWindow(r, size, func(w *comm.Window[byte]) (float64, error) {
		src := message(0, size)
		mean, err := r.measure(1, timed(func(n int) error {
			for range n {
				if err := w.Put(r.ctx, src, 1, 0); err != nil {
					return err
				}
				if err := w.Flush(r.ctx, 1); err != nil {
					return err
				}
			}
			return nil
		}))
		if err != nil {
			return 0, err
		}
		if err := w.Fence(r.ctx); err != nil || r.id != 1 {
			return mean, err
		}
		return mean, verify(0, w.Local())
	})
}

func accumulate(r *rank, f Figure) (float64, error) {
	length := 0
	if r.id < 2 {
		length = f.Bytes / word
	}
	return withWindow(r, length, func(w *comm.Window[float64]) (float64, error) {
		_, src := vectors[float64](r, 0, length)
		calls := []int{0}
		mean, err := r.measure(1, repeated(func() error {
			calls[0]++
			if err := comm.Accumulate(r.ctx, w, src, 1, 0, comm.AccumSum); err != nil {
				return err
			}
			return w.Flush(r.ctx, 1)
		}))
		if err != nil {
			return 0, err
		}
		if err := comm.Bcast(r.ctx, r.world, calls, 0); err != nil {
			return 0, err
		}
		if err := w.Fence(r.ctx); err != nil || r.id != 1 {
			return mean, err
		}
		return mean, verifyVector(w.Local(), func(i int) int { return calls[0] * r.element(0, i) })
	})
}

func fetchAdd(r *rank, _ Figure) (float64, error) {
	return withWindow(r, 1, func(w *comm.Window[int64]) (float64, error) {
		var last, added int64
		mean, err := r.measure(1, timed(func(n int) (err error) {
			for range n {
				if last, err = comm.FetchAdd(r.ctx, w, 1, 0, 1); err != nil {
					return err
				}
			}
			added += int64(n)
			return nil
		}))
		if err != nil {
			return 0, err
		}
		if r.id == 0 && last != added-1 {
			return 0, fmt.Errorf("the last of %d additions of 1 fetched %d", added, last)
		}
		return mean, w.Fence(r.ctx)
	})
}

// turns has two ranks poll a word each in their own windows, and add to the other's.
func turns(r *rank, _ Figure) (float64, error) {
	return withWindow(r, 1, func(w *comm.Window[int64]) (float64, error) {
		var taken int64
		pass := func() error {
			_, err := comm.FetchAdd(r.ctx, w, r.other(), 0, 1)
			return err
		}
		await := func() (err error) {
			taken++
			for seen := int64(0); seen < taken && err == nil; {
				seen, err = comm.FetchAdd(r.ctx, w, r.id, 0, 0)
			}
			return err
		}
		first, second := pass, await
		if r.id == 1 {
			first, second = await, pass
		}
		round, err := r.measure(2, repeated(func() error { return errors.Join(first(), second()) }))
		return round / 2, err
	})
}
