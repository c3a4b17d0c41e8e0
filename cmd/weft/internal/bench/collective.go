package bench

import (
	"cmp"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A collective's size is that of its whole buffer. One that has a block for each rank
// is rounded down to whole blocks, of at least one element each.

// collective returns the microseconds for a call that has no root.
func (r *rank) collective(call func(int) error) (float64, error) { return r.measureCalls(call, 0) }

// rooted is collective for a call that has one. Each root's first call makes connections, which could
// outlast a short warm-up.
func (r *rank) rooted(call func(root int) error) (float64, error) {
	return r.measureCalls(call, r.world.Size())
}

// measureCalls times calls, after some that are untimed. The root moves on after each: a
// fixed one would run ahead of the others, and the figure would be a rate and not a
// latency. The plan may ask for separate calls instead.
//
// Only rank 0 times a batch, which may be a single long call. Its two barriers keep the
// other ranks from doing their part before that rank's clock starts, or after it stops.
func (r *rank) measureCalls(call func(root int) error, untimed int) (float64, error) {
	if r.separate {
		return r.measureSeparately(func() error { return call(0) })
	}
	size, root := r.world.Size(), 0
	calls := func(n int) error {
		if err := comm.Barrier(r.ctx, r.world); err != nil {
			return err
		}
		for range n {
			if err := call(root); err != nil {
				return err
			}
			if root++; root == size {
				root = 0
			}
		}
		return comm.Barrier(r.ctx, r.world)
	}
	if err := calls(untimed); err != nil {
		return 0, err
	}
	return r.measure(size, timed(calls))
}

// block returns the elements in one rank's part of a figure's buffer.
func (r *rank) block(f Figure) int { return max(1, f.Bytes/word/r.world.Size()) }

// sumOf is for use outside a loop: in generic code, Go allocates for each mention of comm.Sum.
func sumOf[T number]() comm.Op[T] { return comm.Sum[T] }

func barrier(r *rank, _ Figure) (float64, error) {
	return r.collective(func(int) error { return comm.Barrier(r.ctx, r.world) })
}

func bcast(r *rank, f Figure) (float64, error) {
	buf := r.oneWayBuffer(f.Bytes)
	mean, err := r.rooted(func(root int) error { return comm.Bcast(r.ctx, r.world, buf, root) })
	return mean, cmp.Or(err, verify(0, buf))
}

func reduce[T number](r *rank, f Figure) (float64, error) {
	dst, src := vectors[T](r, f.Bytes/word, f.Bytes/word)
	sum, wasRoot := sumOf[T](), false
	mean, err := r.rooted(func(root int) error {
		wasRoot = wasRoot || root == r.id
		return comm.Reduce(r.ctx, r.world, dst, src, sum, root)
	})
	if err != nil || !wasRoot {
		return mean, err
	}
	return mean, verifyVector(dst, r.sum)
}

func allreduce[T number](r *rank, f Figure) (float64, error) {
	dst, src := vectors[T](r, f.Bytes/word, f.Bytes/word)
	sum := sumOf[T]()
	mean, err := r.collective(func(int) error { return comm.Allreduce(r.ctx, r.world, dst, src, sum) })
	return mean, cmp.Or(err, verifyVector(dst, r.sum))
}

func iallreduce(r *rank, f Figure) (float64, error) {
	dst, src := vectors[float64](r, f.Bytes/word, f.Bytes/word)
	mean, err := r.collective(func(int) error {
		_, err := comm.Iallreduce(r.world, dst, src, comm.Sum).Wait(r.ctx)
		return err
	})
	return mean, cmp.Or(err, verifyVector(dst, r.sum))
}

func reduceScatter[T number](r *rank, f Figure) (float64, error) {
	block := r.block(f)
	dst, src := vectors[T](r, block, block*r.world.Size())
	sum := sumOf[T]()
	mean, err := r.collective(func(int) error { return comm.ReduceScatter(r.ctx, r.world, dst, src, sum) })
	return mean, cmp.Or(err, verifyVector(dst, func(i int) int { return r.sum(r.id*block + i) }))
}

// scan has a barrier after each call, without which rank 0 would run ahead.
func scan(r *rank, f Figure) (float64, error) {
	dst, src := vectors[float64](r, f.Bytes/word, f.Bytes/word)
	mean, err := r.collective(func(int) error {
		if err := comm.Scan(r.ctx, r.world, dst, src, comm.Sum); err != nil {
			return err
		}
		return comm.Barrier(r.ctx, r.world)
	})
	return mean, cmp.Or(err, verifyVector(dst, func(i int) int { return r.partialSum(r.id+1, i) }))
}

func gather(r *rank, f Figure) (float64, error) {
	block := r.block(f)
	dst, src := vectors[float64](r, block*r.world.Size(), block)
	wasRoot := false
	mean, err := r.rooted(func(root int) error {
		wasRoot = wasRoot || root == r.id
		return comm.Gather(r.ctx, r.world, dst, src, root)
	})
	if err != nil || !wasRoot {
		return mean, err
	}
	return mean, verifyVector(dst, func(i int) int { return r.element(i/block, i%block) })
}

func scatter(r *rank, f Figure) (float64, error) {
	block := r.block(f)
	dst, src := vectors[float64](r, block, block*r.world.Size())
	lastRoot := 0
	mean, err := r.rooted(func(root int) error {
		lastRoot = root
		return comm.Scatter(r.ctx, r.world, dst, src, root)
	})
	return mean, cmp.Or(err, verifyVector(dst, func(i int) int { return r.element(lastRoot, r.id*block+i) }))
}

func allgather(r *rank, f Figure) (float64, error) {
	block := r.block(f)
	dst, src := vectors[float64](r, block*r.world.Size(), block)
	mean, err := r.collective(func(int) error { return comm.Allgather(r.ctx, r.world, dst, src) })
	return mean, cmp.Or(err, verifyVector(dst, func(i int) int { return r.element(i/block, i%block) }))
}

func alltoall(r *rank, f Figure) (float64, error) {
	block := r.block(f)
	dst, src := vectors[float64](r, block*r.world.Size(), block*r.world.Size())
	mean, err := r.collective(func(int) error { return comm.Alltoall(r.ctx, r.world, dst, src) })
	return mean, cmp.Or(err, verifyVector(dst, func(i int) int { return r.element(i/block, r.id*block+i%block) }))
}

// split makes a team of the even ranks and one of the odd, and destroys them.
func split(r *rank, _ Figure) (float64, error) {
	return r.collective(func(int) error {
		half, err := r.world.Split(r.ctx, r.id%2, r.id)
		if err != nil {
			return err
		}
		if half.Rank() != r.id/2 {
			return errors.New("the new team's ranks are out of order")
		}
		return half.Destroy(r.ctx)
	})
}
