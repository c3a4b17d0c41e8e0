package engine

// The eager get protocol, at the receiver. Fetching a message before it matches lets its
// sender go on, and costs a second copy. A peer that is one step ahead in a series of
// exchanges sends such a message at every step, just before its receive is posted. So the
// fetch waits for a few polls, or until the rank is about to sleep.

import (
	"fmt"
	"math"
)

// earlyDelay is how many polls an early fetch waits.
const earlyDelay = 16

// An earlyFetch is an entry in the Engine's queue of those that wait.
type earlyFetch struct {
	transfer *inbound
	due      uint64 // the number of a poll
}

func (e *Engine) scheduleEarlyFetch(r *inbound) {
	r.fetchDue = e.polls + earlyDelay
	e.early.Push(earlyFetch{r, r.fetchDue})
}

// fetchEarly starts the fetches that are due by this poll, and reports whether there were any.
// A message for which there is no room by then waits for its match.
func (e *Engine) fetchEarly(poll uint64) (worked bool) {
	for e.early.Len() > 0 && e.early.Front().due <= poll {
		f := e.early.Pop()
		r, ep := f.transfer, f.transfer.endpoint
		switch {
		case r.fetchDue != f.due || r.state != awaitsMatch: // it has matched, and r may be another's by now
		case ep.err != nil || !e.flow.hasRoom(r.size):
		case ep.recvs[r.id] != nil:
			ep.protocolError(fmt.Errorf("a second RTS for message %d", r.id))
			worked = true
		default:
			ep.fetch(r, e.allocate(r.message))
			worked = true
		}
	}
	return worked
}

// fetchAllEarly is fetchEarly for a rank that may not poll again.
func (e *Engine) fetchAllEarly() (worked bool) { return e.fetchEarly(math.MaxUint64) }
