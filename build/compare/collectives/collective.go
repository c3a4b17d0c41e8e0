package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm"
)

// root is the same in every call. Only the root waits for the whole of a gather,
// so a root that moved would leave that wait out of most of each rank's mean.
const root = 0

// A collective is ready to be called on its buffers.
type collective struct {
	call   func() error
	verify func() error // checks the result of the last call
}

// prepare makes the buffers of the named collective.
func prepare[T float64 | int64](ctx context.Context, world *comm.Team, name string, bytes int) (collective, error) {
	rank, ranks := world.Rank(), world.Size()
	count := bytes / 8
	block := max(1, count/ranks)
	whole := block * ranks

	// value is element i of a rank's src. It is a whole number, so sums are exact.
	value := func(from, i int) int { return from + ranks*i }
	sum := func(i int) int { return ranks*(ranks-1)/2 + ranks*ranks*i }
	gathered := func(i int) int { return value(i/block, i%block) }
	atRoot := func(n int) int {
		if rank != root {
			return 0
		}
		return n
	}

	var (
		dst, src       []T
		dstLen, srcLen int
		call           func() error
		want           func(i int) int // element i of dst
	)
	switch name {
	case "barrier":
		call = func() error { return comm.Barrier(ctx, world) }
	case "bcast":
		dstLen, srcLen = count, atRoot(count)
		call = func() error { return comm.Bcast(ctx, world, dst, root) }
		want = func(i int) int { return value(root, i) }
	case "reduce":
		dstLen, srcLen = atRoot(count), count
		call = func() error { return comm.Reduce(ctx, world, dst, src, comm.Sum, root) }
		want = sum
	case "allreduce":
		dstLen, srcLen = count, count
		call = func() error { return comm.Allreduce(ctx, world, dst, src, comm.Sum) }
		want = sum
	case "reducescatter":
		dstLen, srcLen = block, whole
		call = func() error { return comm.ReduceScatter(ctx, world, dst, src, comm.Sum) }
		want = func(i int) int { return sum(rank*block + i) }
	case "gather":
		dstLen, srcLen = atRoot(whole), block
		call = func() error { return comm.Gather(ctx, world, dst, src, root) }
		want = gathered
	case "scatter":
		dstLen, srcLen = block, atRoot(whole)
		call = func() error { return comm.Scatter(ctx, world, dst, src, root) }
		want = func(i int) int { return value(root, rank*block+i) }
	case "allgather":
		dstLen, srcLen = whole, block
		call = func() error { return comm.Allgather(ctx, world, dst, src) }
		want = gathered
	case "alltoall":
		dstLen, srcLen = whole, whole
		call = func() error { return comm.Alltoall(ctx, world, dst, src) }
		want = func(i int) int { return value(i/block, rank*block+i%block) }
	default:
		return collective{}, errors.New("no such collective")
	}

	dst, src = make([]T, dstLen), make([]T, srcLen)
	for i := range src {
		src[i] = T(value(rank, i))
	}
	for i := range dst {
		dst[i] = -1 // in no result
	}
	if name == "bcast" {
		copy(dst, src)
	}
	verify := func() error {
		for i, got := range dst {
			if got != T(want(i)) {
				return fmt.Errorf("element %d of the result is %v, not %d", i, got, want(i))
			}
		}
		return nil
	}
	return collective{call, verify}, nil
}
