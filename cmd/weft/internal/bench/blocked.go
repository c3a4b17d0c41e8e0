package bench

import (
	"errors"
	"runtime/debug"
	"time"
)

// blocked is the share of a core that rank 0's process uses while it waits for
// a late message. The wait is five budgets long, since CPU time is counted
// coarsely.
func blocked(r *rank, _ Figure) (float64, error) {
	if r.id == 1 {
		for _, delay := range []time.Duration{0, 5 * r.budget} {
			if err := r.await(0); err != nil {
				return 0, err
			}
			time.Sleep(delay)
			if err := r.signal(0); err != nil {
				return 0, err
			}
		}
		return 0, nil
	}
	ask := func() error { return errors.Join(r.signal(1), r.await(1)) }
	if err := ask(); err != nil { // the first exchange connects
		return 0, err
	}
	debug.FreeOSMemory() // or the runtime would return memory to the system during the wait
	return coreShare(cpuTime, ask)
}

// coreShare returns the percentage of a core that a CPU clock counts during a call of f.
func coreShare(clock func() (time.Duration, error), f func() error) (float64, error) {
	start := time.Now()
	before, beforeErr := clock()
	err := f()
	after, afterErr := clock()
	return 100 * float64(max(after-before, 0)) / float64(max(time.Since(start), 1)), errors.Join(beforeErr, err, afterErr)
}
