package bench

import (
	"fmt"
	"time"

	"github.com/weft-hpc/weft/fabric/comm"
)

// queued is the number of distinct tags that wait to be matched. Rank 1 sends
// each tag's number under that tag, and rank 0 receives and keeps the time.
const queued = 10_000

// matchPosted times from when all receives are posted until the messages, sent
// last tag first, have all matched.
func matchPosted(r *rank, _ Figure) (float64, error) {
	ctx, world := r.ctx, r.world
	requests := make([]*comm.Request, queued)
	receive := func(tags []int64) (time.Duration, error) {
		for tag := range queued {
			requests[tag] = comm.Irecv(world, tags[tag:tag+1], 1, tag)
		}
		start := time.Now()
		if err := r.signal(1); err != nil {
			return 0, err
		}
		err := comm.WaitAll(ctx, requests...)
		return time.Since(start), err
	}
	send := func(tags []int64) error {
		if err := r.await(0); err != nil {
			return err
		}
		for tag := queued - 1; tag >= 0; tag-- {
			if err := comm.Send(ctx, world, tags[tag:tag+1], 0, tag); err != nil {
				return err
			}
		}
		return nil
	}
	return r.match(receive, send)
}

// matchUnexpected times receives, last tag first, of messages that have all
// arrived.
func matchUnexpected(r *rank, _ Figure) (float64, error) {
	ctx, world := r.ctx, r.world
	requests := make([]*comm.Request, queued)
	receive := func(tags []int64) (time.Duration, error) {
		if err := r.await(1); err != nil {
			return 0, err
		}
		start := time.Now()
		for tag := queued - 1; tag >= 0; tag-- {
			if _, err := comm.Recv(ctx, world, tags[tag:tag+1], 1, tag); err != nil {
				return 0, err
			}
		}
		return time.Since(start), r.signal(1)
	}
	send := func(tags []int64) error {
		for tag := range queued {
			requests[tag] = comm.Isend(world, tags[tag:tag+1], 0, tag)
		}
		if err := r.signal(0); err != nil {
			return err
		}
		if err := comm.WaitAll(ctx, requests...); err != nil {
			return err
		}
		return r.await(0)
	}
	return r.match(receive, send)
}

// match returns the microseconds for each message of a round, in which rank 0 calls
// receive and rank 1 calls send.
func (r *rank) match(receive func(tags []int64) (time.Duration, error), send func(tags []int64) error) (float64, error) {
	tags := aligned[int64](queued)
	round := func() (time.Duration, error) { return receive(tags) }
	if r.id == 1 {
		for tag := range tags {
			tags[tag] = int64(tag)
		}
		round = func() (time.Duration, error) { return 0, send(tags) }
	}
	perRound, err := r.measure(2, func(n int) (total time.Duration, _ error) {
		for range n {
			d, err := round()
			if err != nil {
				return 0, err
			}
			total += d
		}
		return total, nil
	})
	if err != nil {
		return 0, err
	}
	for tag, got := range tags {
		if got != int64(tag) {
			return 0, fmt.Errorf("the receive for tag %d holds %d", tag, got)
		}
	}
	return perRound / queued, nil
}
