package bench

import (
	"errors"
	"sync"

	"github.com/weft-hpc/weft/fabric/comm"
)

// inFlight is the number of messages in a burst.
const inFlight = 64

// A stream carries bursts from rank 0 to rank 1, which acknowledges each.
type stream struct {
	*rank
	tag      int
	buf      []byte // shared by the messages of a burst
	requests [inFlight]*comm.Request
}

func newStream(r *rank, tag, size int) *stream {
	if r.id == 0 {
		return &stream{rank: r, tag: tag, buf: message(0, size)}
	}
	return &stream{rank: r, tag: tag, buf: aligned[byte](size)}
}

func (s *stream) bursts(n int) error {
	if s.id == 0 {
		return s.send(n)
	}
	return s.receive(n)
}

func (s *stream) send(n int) error {
	for range n {
		for i := range s.requests {
			s.requests[i] = comm.Isend(s.world, s.buf, 1, s.tag)
		}
		if err := comm.WaitAll(s.ctx, s.requests[:]...); err != nil {
			return err
		}
		if _, err := comm.Recv[byte](s.ctx, s.world, nil, 1, s.tag); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) receive(n int) error {
	for range n {
		for i := range s.requests {
			s.requests[i] = comm.Irecv(s.world, s.buf, 0, s.tag)
		}
		if err := comm.WaitAll(s.ctx, s.requests[:]...); err != nil {
			return err
		}
		if err := comm.Send[byte](s.ctx, s.world, nil, 0, s.tag); err != nil {
			return err
		}
	}
	return nil
}

// rate is in messages for each microsecond.
func rate(r *rank, f Figure) (float64, error) {
	s := newStream(r, 0, f.Bytes)
	burst, err := r.measure(2, timed(s.bursts))
	if err != nil {
		return 0, err
	}
	return inFlight / burst, verify(0, s.buf)
}

func bandwidth(r *rank, f Figure) (float64, error) {
	perMicrosecond, err := rate(r, f)
	return perMicrosecond * float64(f.Bytes) / 1e3, err
}

// sharedRate is the total rate of a stream for each goroutine.
func sharedRate(r *rank, f Figure) (float64, error) {
	streams := make([]*stream, f.Goroutines)
	for i := range streams {
		streams[i] = newStream(r, i, f.Bytes)
	}
	errs := make([]error, len(streams))
	burst, err := r.measure(2, timed(func(n int) error {
		var wg sync.WaitGroup
		for i, s := range streams {
			wg.Go(func() { errs[i] = s.bursts(n) })
		}
		wg.Wait()
		return errors.Join(errs...)
	}))
	if err != nil {
		return 0, err
	}
	for i, s := range streams {
		errs[i] = verify(0, s.buf)
	}
	return float64(len(streams)) * inFlight / burst, errors.Join(errs...)
}
