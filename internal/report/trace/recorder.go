package trace

import "math/bits"

const (
	// batchSize is how many events are handed over at once.
	batchSize = 1024
	// maxHeld bounds the finished events that wait for an earlier one.
	maxHeld = 64 * batchSize
	// overflowLane takes, as mere instants, the events that find no free lane.
	overflowLane = 32
	// tick is the least time, in nanoseconds, between two readings of a Recorder's clock.
	tick = 16
	// instant is the length of an event that takes no time.
	instant = tick / 4
)

// A Span is an event that may not have ended. Its owner may change the Event
// until then.
type Span struct {
	Event
	ended bool
}

// A Sink takes a Recorder's events.
type Sink interface {
	// Add takes a batch, which it must not keep.
	Add([]Event)
	// End follows the last batch.
	End()
}

// A Recorder collects one rank's events. It is for one goroutine at a time.
type Recorder struct {
	sinks  []Sink
	clock  func() int64
	latest int64 // the last result of now

	spans   []*Span // not yet delivered, in order of starting
	flushAt int
	lanes   uint64 // a bit for each that is taken
	closed  bool
}

// NewRecorder returns a Recorder that gives its events to each of sinks.
func NewRecorder(sinks ...Sink) *Recorder {
	return &Recorder{sinks: sinks, clock: Now, flushAt: batchSize}
}

// now never gives the same time twice, even on a clock that steps by a millisecond. A viewer
// could not tell the order of events that share a time.
func (r *Recorder) now() int64 {
	r.latest = max(r.clock(), r.latest+tick)
	return r.latest
}

// Latest returns the time at which an event last began or ended.
func (r *Recorder) Latest() int64 { return r.latest }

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
	switch {
	case s.Lane != overflowLane:
		r.endAt(s, r.now())
	case s.Kind == Recv: // an instant keeps the end that has the arrow
		r.endAt(s, r.now())
		s.Start = s.End - instant
	default:
		r.endAt(s, s.Start+instant)
	}
}

// Mark records an event that takes no time.
func (r *Recorder) Mark(e Event) {
	s := r.Begin(e)
	r.endAt(s, s.Start+instant)
}

func (r *Recorder) endAt(s *Span, end int64) {
	s.End, s.ended = end, true
	r.lanes &^= 1 << s.Lane
}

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

func (r *Recorder) deliver(batch []Event) {
	for _, sink := range r.sinks {
		sink.Add(batch)
	}
}

// Close delivers every event, the open ones as unfinished, and records no more.
func (r *Recorder) Close() {
	if r.closed {
		return
	}
	for _, s := range r.spans {
		if !s.ended {
			s.Failure = "unfinished"
			r.End(s)
		}
	}
	r.Flush()
	r.closed = true
	for _, sink := range r.sinks {
		sink.End()
	}
}
