package shm

// Between cores that share a cache, a large payload travels best through it. Between
// cores that do not, as on two dies or sockets, every line of the ring must be taken
// back from the receiver before it is written, and going through memory is up to three
// times as fast. Nothing says which holds, and the scheduler or the hypervisor may
// change it at any time. So now and then a sender times one write of each kind.

import (
	"time"

	"github.com/weft-hpc/weft/internal/link"
)

const (
	// minStreamed is the smallest payload that can gain by streaming.
	minStreamed = 1 << 10
	// trialPeriod is how many such payloads there are to a pair of trials.
	trialPeriod = 64
	// maxVotes bounds how many trials it takes to change a choice. One alone may have
	// been interrupted.
	maxVotes = 2
)

// A storeChoice decides whether large payloads are streamed.
type storeChoice struct {
	count  uint
	votes  int     // for streaming, if positive
	cached float64 // the cost in the latest trial through the cache
}

func (s *storeChoice) streaming() bool { return s.votes > 0 }

// next returns how to write the next large payload, and whether to time it.
func (s *storeChoice) next() (streamed, trial bool) {
	s.count++
	if phase := s.count % trialPeriod; phase < 2 {
		return phase == 1, true
	}
	return s.streaming(), false
}

// record takes the result of a trial.
func (s *storeChoice) record(streamed bool, size int, took time.Duration) {
	cost := float64(took) / float64(size)
	switch {
	case !streamed:
		s.cached = cost
	case 1.25*cost < s.cached: // the margin is for the receiver, who reads from memory
		s.votes = min(s.votes+1, maxVotes)
	default:
		s.votes = max(s.votes-1, 1-maxVotes)
	}
}

var epoch = time.Now()

// writeLarge is write for a payload of at least minStreamed bytes.
func (c *conn) writeLarge(h link.Header, payload []byte) {
	streamed, trial := c.stores.next()
	if !trial {
		c.out.write(h, payload, streamed)
		return
	}
	start := time.Since(epoch)
	c.out.write(h, payload, streamed)
	c.stores.record(streamed, len(payload), time.Since(epoch)-start)
}
