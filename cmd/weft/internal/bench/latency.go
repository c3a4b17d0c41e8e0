package bench

import (
	"cmp"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// latency is half the round trip of a ping-pong.
func latency(r *rank, f Figure) (float64, error) {
	ctx, world, other := r.ctx, r.world, r.other()
	out, in := message(r.id, f.Bytes), aligned[byte](f.Bytes)
	ping := func(n int) error {
		for range n {
			if err := comm.Send(ctx, world, out, other, 0); err != nil {
				return err
			}
			if _, err := comm.Recv(ctx, world, in, other, 0); err != nil {
				return err
			}
		}
		return nil
	}
	pong := func(n int) error {
		for range n {
			if _, err := comm.Recv(ctx, world, in, other, 0); err != nil {
				return err
			}
			if err := comm.Send(ctx, world, out, other, 0); err != nil {
				return err
			}
		}
		return nil
	}
	loop := ping
	if r.id == 1 {
		loop = pong
	}
	roundTrip, err := r.measure(2, timed(loop))
	return roundTrip / 2, cmp.Or(err, verify(other, in))
}

// timeToSleep is how long each idle rank is given, on a host with few cores, to leave one
// barrier and fall asleep in the next.
const timeToSleep = 2 * time.Millisecond

// idle is latency once every pair of ranks has exchanged a message. All but
// the first two then wait in the barrier that ends the figure.
func idle(r *rank, f Figure) (float64, error) {
	size := r.world.Size()
	for step := 1; step < size; step++ {
		dst, src := (r.id+step)%size, (r.id-step+size)%size
		if _, err := comm.Sendrecv[byte](r.ctx, r.world, nil, dst, 0, nil, src, 0); err != nil {
			return 0, err
		}
	}
	if err := comm.Barrier(r.ctx, r.world); err != nil || r.id >= 2 {
		return 0, err
	}
	time.Sleep(time.Duration(size) * timeToSleep)
	return latency(r, f)
}
