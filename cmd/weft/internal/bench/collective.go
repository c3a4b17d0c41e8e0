package bench

import (
	"cmp"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

func barrier(r *rank, _ Figure) (float64, error) {
	return r.measure(r.world.Size(), timed(func(n int) error {
		for range n {
			if err := comm.Barrier(r.ctx, r.world); err != nil {
				return err
			}
		}
		return nil
	}))
}

// bcast moves the root on after each call. A fixed root would run ahead of the
// others, and the figure would be a rate and not a latency.
func bcast(r *rank, f Figure) (float64, error) {
	size, root := r.world.Size(), 0
	buf := r.oneWayBuffer(f.Bytes)
	mean, err := r.measure(size, repeated(func() error {
		err := comm.Bcast(r.ctx, r.world, buf, root)
		root = (root + 1) % size
		return err
	}))
	return mean, cmp.Or(err, verify(0, buf))
}

func allreduce(r *rank, f Figure) (float64, error) {
	dst, src := r.summands(f.Bytes)
	mean, err := r.measure(r.world.Size(), timed(func(n int) error {
		for range n {
			if err := comm.Allreduce(r.ctx, r.world, dst, src, comm.Sum); err != nil {
				return err
			}
		}
		return nil
	}))
	return mean, cmp.Or(err, r.verifySum(dst))
}

// summands returns the buffers of an allreduce, for verifySum.
func (r *rank) summands(bytes int) (dst, src []float64) {
	dst, src = aligned[float64](bytes/word), aligned[float64](bytes/word)
	for i := range src {
		src[i] = float64(r.id + i) // whole numbers, so that the sum is exact
	}
	return dst, src
}

func (r *rank) verifySum(sum []float64) error {
	size := r.world.Size()
	for i, got := range sum {
		if want := float64(size*(size-1)/2 + size*i); got != want {
			return fmt.Errorf("element %d of the sum is %v, not %v", i, got, want)
		}
	}
	return nil
}
