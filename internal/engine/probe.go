package engine

// Looking at the unmatched messages, without receiving them.

import (
	"iter"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/match"
)

// Probe implements [fabric.Fabric].
func (e *Engine) Probe(want fabric.Envelope) (fabric.Message, bool) {
	m := e.unmatched[want.Channel].First(&want)
	if m == nil {
		return fabric.Message{}, false
	}
	return m.Describe(), true
}

// Claim implements [fabric.Fabric].
func (e *Engine) Claim(want fabric.Envelope) (fabric.Message, bool) {
	m := e.unmatched[want.Channel].Take(&want)
	if m == nil {
		return fabric.Message{}, false
	}
	e.stats.unmatched.now--
	e.lastClaim++
	e.claimed[e.lastClaim] = m
	claim := m.Describe()
	claim.Handle = e.lastClaim
	return claim, true
}

// Unmatched implements [fabric.Lister].
func (e *Engine) Unmatched(channel uint8) iter.Seq[fabric.Message] {
	return func(yield func(fabric.Message) bool) {
		e.unmatched[channel].All(func(m *message) bool { return yield(m.Describe()) })
	}
}

// A watch is the state of [Engine.WatchUnmatched].
type watch struct {
	arrived  func(fabric.Envelope) // nil while nobody watches
	arrivals fifo.Queue[match.Key] // those not yet announced

	// While there are arrivals, this Op is among the completed ones, and its Done announces
	// them. So Progress has nothing more to test.
	announcement fabric.Op
}

// WatchUnmatched implements [match.Watcher].
func (e *Engine) WatchUnmatched(arrived func(fabric.Envelope)) bool {
	e.watch.arrived = arrived
	return true
}

func (e *Engine) noteArrival(k match.Key) {
	if e.watch.arrivals.Len() == 0 {
		e.done = append(e.done, &e.watch.announcement)
	}
	e.watch.arrivals.Push(k)
}

func (w *watch) announce(*fabric.Op) {
	for w.arrivals.Len() > 0 {
		k := w.arrivals.Pop()
		if w.arrived != nil {
			w.arrived(k.Envelope())
		}
	}
}
