package bench

import (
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
	ask := func() error {
		if err := r.signal(1); err != nil {
			return err
		}
		return r.await(1)
	}
	if err := ask(); err != nil { // the first exchange connects
		return 0, err
	}
	debug.FreeOSMemory() // or the runtime does it during the wait
	start := time.Now()
	before, err := cpuTime()
	if err != nil {
		return 0, err
	}
	if err := ask(); err != nil {
		return 0, err
	}
	after, err := cpuTime()
	return 100 * float64(after-before) / float64(max(1, time.Since(start))), err
}
