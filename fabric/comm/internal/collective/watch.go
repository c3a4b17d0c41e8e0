package collective

import "github.com/weft-hpc/weft/fabric/comm/internal/core"

const pollsPerMismatchCheck = 1 << 14

// A segmentWatch has whoever polls the fabric look at the segment too, for a collective that no
// goroutine polls for: a schedule, or one whose caller sleeps. It is a [progress.Condition].
type segmentWatch struct {
	exchange *Exchange
	on       bool
	inRound  bool // and not waiting for messages
	polls    uint
	mismatch error // which checkForMismatch has found, for Poll to act on
}

func (w *segmentWatch) set(on, inRound bool) {
	switch worker := w.exchange.state.worker; {
	case on && !w.on:
		worker.Watch(w)
	case !on && w.on:
		worker.Unwatch(w)
	}
	w.on, w.inRound = on, inRound
}

// hasNews reports a mismatch, or a round that is over or never will be.
func (w *segmentWatch) hasNews() bool {
	x := w.exchange
	return w.mismatch != nil || w.inRound && (x.segment.RoundOver() || x.state.team.CheckAliveLocked(core.AnySource) != nil)
}

// Poll implements [progress.Condition].
func (w *segmentWatch) Poll() bool {
	w.polls++
	if w.polls%pollsPerMismatchCheck == 0 { // a program that keeps polling never arms the fabric
		w.checkForMismatch()
	}
	if !w.hasNews() {
		return false
	}
	x := w.exchange
	x.Abort(w.mismatch)
	if x.scheduled.call != nil {
		x.scheduled.resume()
	} else {
		w.set(false, false)
		x.state.worker.Broadcast(&x.waiters)
	}
	return true
}

// RequestWakeUp implements [progress.Condition].
func (w *segmentWatch) RequestWakeUp() bool {
	if w.inRound {
		w.exchange.segment.RequestWakeUp()
	}
	w.checkForMismatch()
	return !w.hasNews()
}

func (w *segmentWatch) checkForMismatch() {
	w.mismatch = w.exchange.checkSleepers()
	if w.mismatch == nil && w.inRound {
		w.mismatch = w.exchange.checkForStrayMessage()
	}
}
