package trace

import (
	"math/bits"
	"time"
)

const (
	// batchSize is how many events are handed over at once.
	batchSize = 1024
	// maxHeld bounds the finished events that wait for an earlier one.
	maxHeld = 64 * batchSize
	// overflowLane takes, as mere instants, the events that find no free lane.
	overflowLane = 32
	// instant is the least length, in nanoseconds, that has a moment strictly inside.
	instant = 2
)

// A Span is an event that may not have ended. Its owner may change the Event
// until then.
type Span struct {
	Event
	ended bool
}

// A Recorder collects one rank's events. It is for one goroutine at a time.
type Recorder struct {
	deliver func([]Event)
	epoch   time.Time

	spans   []*Span // not yet delivered, in order of starting
	flushAt int
	lanes   uint64 // a bit for each that is taken
	closed  bool
}

// NewRecorder returns a Recorder that gives its events to deliver, which does not
// keep them.
func NewRecorder(deliver func([]Event)) *Recorder {
	return &Recorder{deliver: deliver, epoch: time.Now(), flushAt: batchSize}
}

// now is the wall-clock time, which ranks share. It advances with the monotonic clock, so
// setting the date does not disturb a trace.
func (r *Recorder) now() int64 { return r.epoch.UnixNano() + int64(time.Since(r.epoch)) }

// Begin starts an event.
func (r *Recorder) Begin(e Event) *Span {
	s := &Span{Event: e}
	if r.closed {
		return s
	}
	if len(r.spans) >= r.flushAt {
		r.Flush()
	}
	s.Start, s.Lane = r.now(), min(bits.TrailingZeros64(^r.lanes), overflowLane)
	r.lanes |= 1 << s.Lane
	r.spans = append(r.spans, s)
	return s
}

// End ends an event.
func (r *Recorder) End(s *Span) {
	s.End, s.ended = max(r.now(), s.Start+instant), true
	r.lanes &^= 1 << s.Lane
	if s.Lane != overflowLane {
		return
	}
	// An instant keeps the end of the event that its arrow is drawn to.
	if s.Kind == Send {
		s.End = s.Start + instant
	} else {
		s.Start = s.End - instant
	}
}

// Mark records an event that takes no time.
func (r *Recorder) Mark(e Event) { r.End(r.Begin(e)) }

// Flush delivers the events that have ended.
//
// Messages match in the order in which their operations start, but may finish in
// another. So a message's event stays behind an earlier one that is still open
// and may have the same envelope.
func (r *Recorder) Flush() {
	type selector struct {
		Kind
		Envelope
	}
	open, held := map[selector]bool{}, 0
	behind := func(s *Span) bool {
		e := s.Envelope
		return s.Kind <= Recv && held < maxHeld &&
			(open[selector{s.Kind, e}] || open[selector{s.Kind, Envelope{Any, e.Tag, e.Context}}] ||
				open[selector{s.Kind, Envelope{e.Peer, Any, e.Context}}] || open[selector{s.Kind, Envelope{Any, Any, e.Context}}])
	}

	batch, kept := make([]Event, 0, min(len(r.spans), batchSize)), r.spans[:0]
	for _, s := range r.spans {
		switch {
		case !s.ended:
			open[selector{s.Kind, s.Envelope}] = true
			kept = append(kept, s)
		case len(open) > 0 && behind(s):
			held++
			kept = append(kept, s)
		default:
			batch = append(batch, s.Event)
			if len(batch) == batchSize {
				r.deliver(batch)
				batch = batch[:0]
			}
		}
	}
	if len(batch) > 0 {
		r.deliver(batch)
	}
	clear(r.spans[len(kept):])
	r.spans, r.flushAt = kept, 2*len(kept)+batchSize
}

// Close delivers every event, the open ones as unfinished, and records no more.
func (r *Recorder) Close() {
	for _, s := range r.spans {
		if !s.ended {
			s.Failure = "unfinished"
			r.End(s)
		}
	}
	r.Flush()
	r.closed = true
}
