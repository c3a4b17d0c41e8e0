package bench

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

func barrier(r *rank, _ Figure) (float64, error) {
	return r.measure(r.world.Size(), whole(func(n int) error {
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
	buf := aligned[byte](f.Bytes)
	if r.id == root {
		buf = message(root, f.Bytes)
	}
	mean, err := r.measure(size, whole(func(n int) error {
		for range n {
			if err := comm.Bcast(r.ctx, r.world, buf, root); err != nil {
				return err
			}
			if root++; root == size {
				root = 0
			}
		}
		return nil
	}))
	if err != nil {
		return 0, err
	}
	return mean, verify(0, buf)
}

func allreduce(r *rank, f Figure) (float64, error) {
	size := r.world.Size()
	dst, src := aligned[float64](f.Bytes/word), aligned[float64](f.Bytes/word)
	for i := range src {
		src[i] = float64(r.id + i) // whole numbers, so that the sum is exact
	}
	mean, err := r.measure(size, whole(func(n int) error {
		for range n {
			if err := comm.Allreduce(r.ctx, r.world, dst, src, comm.Sum); err != nil {
				return err
			}
		}
		return nil
	}))
	if err != nil {
		return 0, err
	}
	for i, got := range dst {
		if want := float64(size*(size-1)/2 + size*i); got != want {
			return 0, fmt.Errorf("element %d of the sum is %v, not %v", i, got, want)
		}
	}
	return mean, nil
}
