package collective

import "github.com/weft-hpc/weft/fabric/comm/internal/core"

const pollsPerMismatchCheck = 1 << 14

// A segmentWatch has whoever polls the fabric look at the segment too, for a collective that no
// goroutine polls for: a schedule, or one whose caller sleeps. It is a [progress.Condition].
type segmentWatch struct {
	exchange *Exchange
	what     awaiting
	polls    uint
	mismatch error // which checkForMismatch has found, for Poll to act on
}

// awaiting is what a watched collective waits for.
type awaiting uint8

const (
	notWatched awaiting = iota
	awaitsMessages
	awaitsRound
	awaitsProducer
)

func (w *segmentWatch) set(what awaiting) {
	if w.what == notWatched {
		w.exchange.state.worker.Watch(w)
	}
	w.what = what
}

func (w *segmentWatch) stop() {
	if w.what != notWatched {
		w.exchange.state.worker.Unwatch(w)
		w.what = notWatched
	}
}

// hasNews reports a mismatch, or a wait in the segment that is over or never will be.
func (w *segmentWatch) hasNews() bool {
	switch x := w.exchange; {
	case w.mismatch != nil:
		return true
	case w.what == awaitsRound:
		return x.segment.RoundOver() || x.state.team.CheckAliveLocked(core.AnySource) != nil
	case w.what == awaitsProducer:
		return x.producerIsSettled()
	}
	return false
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
		w.stop()
		x.state.worker.Broadcast(&x.waiters)
	}
	return true
}

// RequestWakeUp implements [progress.Condition].
func (w *segmentWatch) RequestWakeUp() bool {
	if w.what == awaitsRound {
		w.exchange.segment.RequestWakeUp()
	}
	w.checkForMismatch()
	return !w.hasNews()
}

func (w *segmentWatch) checkForMismatch() {
	w.mismatch = w.exchange.checkSleepers()
	switch {
	case w.mismatch != nil:
	case w.what == awaitsRound:
		w.mismatch = w.exchange.checkForStrayMessage()
	case w.what == awaitsProducer:
		w.mismatch = w.exchange.checkProducersMessages()
	}
}
