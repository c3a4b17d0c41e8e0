package collective

// The rounds of a shared segment, and how a member waits for one. A member that has gone to sleep
// is woken by a ping, since a rank sleeps on its fabric.

import (
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/host"
)

// RunRound implements [algorithm.Exchange].
func (x *Exchange) RunRound(data []byte) bool {
	if x.err != nil {
		return false
	}
	x.StartRound(data)
	x.state.worker.FlushDeferred()
	over := x.segment.RoundOver()
	if !over && x.state.worker.MayYieldAlone() {
		host.Yield()
		over = x.segment.RoundOver()
	}
	if !over && !x.awaitInSegment(awaitsRound, x.roundIsSettled) {
		return false
	}
	x.endRound()
	return x.err == nil
}

// StartRound implements [algorithm.Stepper].
func (x *Exchange) StartRound(data []byte) {
	x.segment.Publish(x.tag, data)
	x.state.worker.Counters.Bytes += int64(x.segment.TakeWritten())
}

// TryEndRound implements [algorithm.Stepper].
func (x *Exchange) TryEndRound() bool {
	if !x.roundIsSettled() || x.err != nil {
		return false
	}
	x.endRound()
	return true
}

// endRound follows a round that is over.
func (x *Exchange) endRound() {
	s := x.state
	for index := range x.segment.TakeWakeUpRequests() {
		s.worker.Ping(s.team.JobRank(s.rankOnHost(index)))
	}
	if index, tag, found := x.segment.MismatchedRank(); found {
		x.Abort(x.mismatch(s.rankOnHost(index), tag, ""))
	}
}

// roundIsSettled reports whether the round is over or the collective has failed. A member that has
// failed ends the wait even if it had published, since it may have been the one to wake this rank.
func (x *Exchange) roundIsSettled() bool {
	if x.segment.RoundOver() {
		return true
	}
	if failure := x.state.team.CheckAliveLocked(core.AnySource); failure != nil {
		x.Abort(failure)
	}
	return x.err != nil
}

// awaitInSegment waits for other members to write there, and reports whether the collective goes on.
func (x *Exchange) awaitInSegment(what awaiting, settled func() bool) bool {
	w := x.state.worker
	beforeSleep := func() bool {
		x.watch.set(what)
		return false
	}
	err := w.WaitOutside(x.ctx, &x.waiters, settled, beforeSleep, x.awaited)
	x.watch.stop()
	if err != nil {
		x.Abort(w.Explain(err, x.awaited()))
	}
	return x.err == nil
}

// checkForStrayMessage is for a member that waits in a round. No member of its host can go on
// before the round is over, so a message that one has sent is of a different collective.
func (x *Exchange) checkForStrayMessage() error {
	s := x.state
	m, found := s.worker.Probe(s.team.From(core.AnySource, core.AnyTag, x.channel))
	if found && s.placement.Hosts() > 1 { // other hosts may well be ahead
		found = false
		for index := 0; index < x.onHost.Size && !found; index++ {
			m, found = s.worker.Probe(s.team.From(s.rankOnHost(index), core.AnyTag, x.channel))
		}
	}
	if !found || x.segment.RoundOver() {
		return nil
	}
	sender, _ := s.team.RankOf(m.Peer)
	return x.mismatch(sender, m.Tag, "")
}

// checkSleepers is for a member that is about to sleep. It finds members of a host that
// wait for each other in different collectives, which no message or slot would show, and one that has
// handed its data off and gone on. A checked team has no need of that, and each of its collectives
// has two tags.
func (x *Exchange) checkSleepers() error {
	if x.segment == nil {
		return nil
	}
	x.segment.NoteSleep(x.seq, x.tag)
	if x.state.checked {
		return nil
	}
	index, tag, found := x.segment.CompareSleepers(x.seq, x.tag)
	if !found && x.Member.Rings != nil {
		index, tag, found = x.Member.Rings.FindMismatch(x.seq, x.tag)
	}
	if !found {
		return nil
	}
	return x.mismatch(x.state.rankOnHost(index), tag, "")
}
