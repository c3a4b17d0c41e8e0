package shm

// Cores that share a cache are near, and those on two dies or sockets are far: a line
// takes several times as long to cross. Nothing says which holds, and the scheduler or
// the hypervisor may change it at any time. So now and then a sender times a write.
//
// To a far receiver, a large payload goes up to three times as fast through memory as
// through the caches, where each line must be taken back before it is written. And the
// line for a short answer is best asked for as soon as the question has come.

import (
	"time"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	// minStreamed is the smallest payload that can gain by streaming.
	minStreamed = 1 << 10
	// largePeriod is how many such payloads there are to a pair of trials, and
	// shortPeriod how many short answers to one.
	largePeriod, shortPeriod = 64, 256
	// farWrite is longer than a short write takes to a near receiver, with a reading
	// of the clock. It is also about how long a program takes to answer.
	farWrite = 130 * time.Nanosecond
	// maxPrepared is about as much as a core can ask for at once.
	maxPrepared = 8 * lineSize
)

// A verdict is what the latest trials say. It takes more than one to change it, since
// any may have been interrupted.
type verdict int

const maxVotes = 2

func (v verdict) holds() bool { return v > 0 }

func (v *verdict) vote(yes bool) {
	if yes {
		*v = min(*v+1, maxVotes)
	} else {
		*v = max(*v-1, 1-maxVotes)
	}
}

// A storeChoice decides whether large payloads are streamed.
type storeChoice struct {
	count     uint
	streaming verdict
	cached    float64 // the cost in the latest trial through the cache
}

// next returns how to write the next large payload, and whether to time it.
func (s *storeChoice) next() (streamed, trial bool) {
	s.count++
	if phase := s.count % largePeriod; phase < 2 {
		return phase == 1, true
	}
	return s.streaming.holds(), false
}

// record takes the result of a trial.
func (s *storeChoice) record(streamed bool, size int, took time.Duration) {
	if cost := float64(took) / float64(size); streamed {
		s.streaming.vote(1.25*cost < s.cached) // the margin is for the receiver, who reads from memory
	} else {
		s.cached = cost
	}
}

// distance is the part of a conn that suits its writes to the receiver.
type distance struct {
	stores storeChoice
	far    verdict
	shorts uint // short frames that were no part of a burst
	// answer is the length of the last such frame of any size, if it has gone since
	// the last came and was not streamed. Otherwise it is negative.
	answer int
}

var epoch = time.Now()

// timeShort writes a short payload, as a trial.
func (c *conn) timeShort(h link.Header, payload []byte) {
	start := time.Since(epoch)
	c.out.draftShort(h, payload).publish()
	c.fence.StoreLoad()
	c.far.vote(time.Since(epoch)-start > farWrite)
}

// writeLong writes any other payload, and reports whether that is held in a batch.
func (c *conn) writeLong(h link.Header, payload []byte, more bool) (held bool) {
	var streamed, trial bool
	if canStream && len(payload) >= minStreamed {
		streamed, trial = c.stores.next()
	}
	var start time.Duration
	if trial {
		start = time.Since(epoch)
	}
	batched := more && c.burst.Holds(c.link.polls, promptFrames)
	if d := c.out.draftLong(h, payload, streamed); batched {
		held = c.hold(d)
	} else {
		d.publish()
		c.endBatch()
	}
	if !held || trial {
		c.fence.StoreLoad()
	}
	if trial {
		c.stores.record(streamed, len(payload), time.Since(epoch)-start)
	}
	switch c.answer = -1; {
	case len(payload) >= minStreamed && c.stores.streaming.holds():
	case batched: // the next stamp may be polled, but the one after it is not
		cacheline.PrefetchForWrite(c.out.upcoming()+lineSize, int(linesFor(len(payload))))
	case more: // the receiver is busy with this frame, so even the next stamp is free
		cacheline.PrefetchForWrite(c.out.upcoming(), int(linesFor(len(payload))))
	default:
		c.answer = len(payload)
	}
	return held
}

// answerLines returns how many lines to ask for, if the next frame is like the last.
func (d *distance) answerLines() int { return int(linesFor(min(d.answer, maxPrepared))) }

// expectAnswer follows the arrival of a frame from afar. If the last was answered, this
// one probably will be, and the lines can cross while the program is making the answer.
func (c *conn) expectAnswer() {
	if (c.shorts+1)%shortPeriod != 0 || c.answer > shortPayload { // a trial has no head start
		cacheline.PrefetchForWrite(c.out.upcoming(), c.answerLines())
	}
	c.answer = -1
}
