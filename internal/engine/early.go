package engine

// The eager get protocol, at the receiver. Fetching a message before it matches lets its
// sender go on, and costs a second copy. A peer that is one step ahead in a series of
// exchanges sends such a message at every step, just before its receive is posted. So the
// fetch waits for a few polls, or until the rank is about to sleep.

import "math"

const (
	// earlyDelay is how many polls an early fetch waits.
	earlyDelay = 16
	// fanOutDelay is for a sender that waits for other receivers too, and so gains less by one fetch.
	fanOutDelay = 64
)

// An earlyFetch is an entry in an endpoint's queue of those that wait. The arbiter serves
// that queue, so it costs other polls nothing.
type earlyFetch struct {
	transfer *inbound
	due      uint64 // the number of a poll
}

// isStale reports whether the message has matched. Its record may since have been recycled.
func (f earlyFetch) isStale(ep *endpoint) bool {
	r := f.transfer
	return r.endpoint != ep || r.fetchDue != f.due || r.state != awaitsMatch
}

func (ep *endpoint) scheduleEarlyFetch(r *inbound, fansOut bool) {
	r.fetchDue = ep.engine.polls + earlyDelay
	if fansOut {
		r.fetchDue = ep.engine.polls + fanOutDelay
	}
	ep.early.Push(earlyFetch{r, r.fetchDue})
	ep.schedule()
}

// fetchEarly starts the fetches that are due by this poll, in order, and reports whether there were any.
func (ep *endpoint) fetchEarly(poll uint64) (worked bool) {
	e := ep.engine
	for ep.early.Len() > 0 && (ep.early.Front().due <= poll || ep.early.Front().isStale(ep)) {
		f := ep.early.Pop()
		switch r := f.transfer; {
		case f.isStale(ep):
		case !e.flow.hasRoom(r.size): // it waits for its match after all
		case ep.refuseRepeated(r.id):
			return true
		default:
			ep.fetch(r, e.allocate(r.message))
			worked = true
		}
	}
	return worked
}

// fetchAllEarly starts every fetch that waits, for a rank that may not poll again.
func (e *Engine) fetchAllEarly() (worked bool) {
	for i := range e.arbiter.Len() {
		if (*e.arbiter.At(i)).fetchEarly(math.MaxUint64) {
			worked = true
		}
	}
	return worked
}
