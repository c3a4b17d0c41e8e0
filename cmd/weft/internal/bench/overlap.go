package bench

import "github.com/weft-hpc/weft/fabric/comm"

// overlap times a transfer alone, some computing alone, and the computing
// between Isend and Wait. It gives 100 if the last takes no longer than the
// computing, and 0 if it takes as long as both.
func overlap(r *rank, f Figure) (float64, error) {
	buf := r.oneWayBuffer(f.Bytes)
	var x float64
	transfers := func(steps int) batch {
		return repeated(func() error {
			if r.id == 1 {
				_, err := comm.Recv(r.ctx, r.world, buf, 0, 0)
				return err
			}
			request := comm.Isend(r.world, buf, 1, 0)
			compute(&x, steps)
			_, err := request.Wait(r.ctx)
			return err
		})
	}
	transfer, err := r.measure(2, transfers(0))
	if err != nil {
		return 0, err
	}
	step, err := r.measure(1, timed(func(n int) error {
		compute(&x, n)
		return nil
	}))
	if err != nil {
		return 0, err
	}
	// The computing lasts three transfers, since a sender that computes does
	// not help to copy, and the transfer is then slower.
	steps := 0
	if r.id == 0 {
		steps = int(3 * transfer / step)
	}
	both, err := r.measure(2, transfers(steps))
	if err != nil {
		return 0, err
	}
	exposed := (both - float64(steps)*step) / transfer
	return 100 * min(1, max(0, 1-exposed)), verify(0, buf)
}

// compute keeps a core busy without using memory bandwidth. Its result is stored
// so that the compiler keeps the loop.
//
//go:noinline
func compute(result *float64, steps int) {
	x := 1.0
	for range steps {
		x = x*0.5 + 1
	}
	*result = x
}
