package bench

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// Tags below these are the benchmarks' own.
const (
	tagBatch = queued + iota
	tagSignal
	tagLine
)

// A rank is one rank's view of the job, as a benchmark gets it.
type rank struct {
	ctx    context.Context
	world  *comm.Team
	id     int
	budget time.Duration // for each figure

	separate bool  // as in Plan
	line     *line // on the first two ranks, if the plan times a cache line

	collected uint64 // the bytes that the process had allocated when it last forced a collection
}

// other returns 1 on rank 0, and 0 on rank 1.
func (r *rank) other() int { return 1 - r.id }

// signal sends an empty message, for await.
func (r *rank) signal(dst int) error {
	return comm.Send[byte](r.ctx, r.world, nil, dst, tagSignal)
}

func (r *rank) await(src int) error {
	_, err := comm.Recv[byte](r.ctx, r.world, nil, src, tagSignal)
	return err
}

// A batch does something n times, and returns how long the part that counts
// took. Only rank 0's answer is used.
type batch func(n int) (time.Duration, error)

// timed makes a batch of a loop, all of which counts. A benchmark of well under a
// microsecond writes its own loop, so that no call of a closure is in its figure.
func timed(loop func(n int) error) batch {
	return func(n int) (time.Duration, error) {
		start := time.Now()
		err := loop(n)
		return time.Since(start), err
	}
}

// repeated makes a batch of calls of step, all of which count.
func repeated(step func() error) batch {
	return timed(func(n int) error { return repeat(n, step) })
}

// repeat calls step n times, or until it fails.
func repeat(n int, step func() error) error {
	for range n {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// measure runs batches on the first few ranks, and returns on rank 0 the mean
// microseconds for an iteration. Rank 0 sizes each batch to a tenth of the
// budget, and discards those of the first fifth as a warm-up.
func (r *rank) measure(ranks int, run batch) (float64, error) {
	if r.id >= ranks {
		return 0, nil
	}
	if r.id > 0 {
		return 0, r.follow(run)
	}
	var (
		n          = 1
		iterations int
		counted    time.Duration
	)
	for _, phase := range []time.Duration{r.budget / 5, r.budget} {
		iterations, counted = 0, 0
		// A coarse clock can show no time at all for a short batch.
		for spent := time.Duration(0); spent < phase || counted == 0; {
			if err := r.announce(ranks, n); err != nil {
				return 0, err
			}
			start := time.Now()
			d, err := run(n)
			if err != nil {
				return 0, err
			}
			took := time.Since(start)
			iterations, counted, spent = iterations+n, counted+d, spent+took
			n = max(1, int(float64(n)*min(10, float64(r.budget)/10/float64(took))))
		}
	}
	return counted.Seconds() * 1e6 / float64(iterations), r.announce(ranks, 0)
}

// announce tells the other ranks the size of the next batch, or that there is
// none, and waits until they are ready.
func (r *rank) announce(ranks, n int) error {
	size := []int64{int64(n)}
	for i := 1; i < ranks; i++ {
		if err := comm.Send(r.ctx, r.world, size, i, tagBatch); err != nil {
			return err
		}
	}
	for i := 1; i < ranks; i++ {
		if err := r.await(i); err != nil {
			return err
		}
	}
	return nil
}

// follow runs the batches that rank 0 announces.
func (r *rank) follow(run batch) error {
	size := make([]int64, 1)
	for {
		if _, err := comm.Recv(r.ctx, r.world, size, 0, tagBatch); err != nil {
			return err
		}
		if err := r.signal(0); err != nil || size[0] == 0 {
			return err
		}
		if _, err := run(int(size[0])); err != nil {
			return err
		}
	}
}
