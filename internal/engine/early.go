package engine

// The eager get protocol, at the receiver. Fetching a message before it matches lets its
// sender go on, and costs a second copy. A peer that is one step ahead in a series of
// exchanges sends such a message at every step, just before its receive is posted. So the
// fetch waits for a few polls, or until the rank is about to sleep.

import "math"

// earlyDelay is how many polls an early fetch waits.
const earlyDelay = 16

// An earlyFetch is an entry in an endpoint's queue of those that wait. The arbiter serves
// that queue, so it costs other polls nothing.
type earlyFetch struct {
	transfer *inbound
	due      uint64 // the number of a poll
}

func (ep *endpoint) scheduleEarlyFetch(r *inbound) {
	r.fetchDue = ep.engine.polls + earlyDelay
	ep.early.Push(earlyFetch{r, r.fetchDue})
	ep.schedule()
}

// fetchEarly starts the fetches that are due by this poll, and reports whether there were any.
func (ep *endpoint) fetchEarly(poll uint64) (worked bool) {
	e := ep.engine
	for ep.early.Len() > 0 && ep.early.Front().due <= poll {
		f := ep.early.Pop()
		switch r := f.transfer; {
		case r.endpoint != ep || r.fetchDue != f.due || r.state != awaitsMatch: // it has matched, and r may have been recycled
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
