package bench

import (
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// leastCalls is how many separate calls are timed, however long they take.
const leastCalls = 3

// measureSeparately times a collective one call at a time, as the OSU benchmarks do, and
// returns the slowest rank's mean microseconds. A root should stay where it is: only the
// root waits for the whole of a gather, and most of each rank's mean would lack that wait.
func (r *rank) measureSeparately(call func() error) (float64, error) {
	// The first call makes connections, so it says nothing about the others.
	if err := call(); err != nil {
		return 0, err
	}
	// Batches double until one takes a tenth of the budget. They are the warm-up.
	for n := 1; ; n *= 2 {
		_, took, err := r.separateCalls(call, n)
		if err != nil {
			return 0, err
		}
		if took > r.budget/10 {
			calls := max(leastCalls, int(float64(n)*float64(r.budget)/float64(took)))
			inCalls, _, err := r.separateCalls(call, calls)
			return inCalls.Seconds() * 1e6 / float64(calls), err
		}
	}
}

// separateCalls makes n calls, each after a barrier so that no two overlap. It returns the
// most time that any rank spent in the calls, and in the whole batch.
func (r *rank) separateCalls(call func() error, n int) (inCalls, took time.Duration, err error) {
	begin := time.Now()
	for range n {
		if err := comm.Barrier(r.ctx, r.world); err != nil {
			return 0, 0, err
		}
		start := time.Now()
		if err := call(); err != nil {
			return 0, 0, err
		}
		inCalls += time.Since(start)
	}
	times := []time.Duration{inCalls, time.Since(begin)}
	err = comm.Allreduce(r.ctx, r.world, times, times, comm.Max)
	return times[0], times[1], err
}
