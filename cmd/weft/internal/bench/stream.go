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

// burst is this rank's part in one burst and its acknowledgement.
func (s *stream) burst() error {
	if s.id == 0 {
		return s.send()
	}
	return s.receive()
}

func (s *stream) send() error {
	for i := range s.requests {
		s.requests[i] = comm.Isend(s.world, s.buf, 1, s.tag)
	}
	if err := comm.WaitAll(s.ctx, s.requests[:]...); err != nil {
		return err
	}
	_, err := comm.Recv[byte](s.ctx, s.world, nil, 1, s.tag)
	return err
}

func (s *stream) receive() error {
	for i := range s.requests {
		s.requests[i] = comm.Irecv(s.world, s.buf, 0, s.tag)
	}
	if err := comm.WaitAll(s.ctx, s.requests[:]...); err != nil {
		return err
	}
	return comm.Send[byte](s.ctx, s.world, nil, 0, s.tag)
}

// rate is in messages for each microsecond.
func rate(r *rank, f Figure) (float64, error) {
	s := &stream{rank: r, buf: r.oneWayBuffer(f.Bytes)}
	burst, err := r.measure(2, repeated(s.burst))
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
		streams[i] = &stream{rank: r, tag: i, buf: r.oneWayBuffer(f.Bytes)}
	}
	errs := make([]error, len(streams))
	burst, err := r.measure(2, timed(func(n int) error {
		var wg sync.WaitGroup
		for i, s := range streams {
			wg.Go(func() { errs[i] = repeat(n, s.burst) })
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
