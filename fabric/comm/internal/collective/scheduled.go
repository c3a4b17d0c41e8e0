package collective

// A short non-blocking collective runs as an [algorithm.Schedule], with the lock held throughout.
// It takes its first steps in the call that starts it. It goes on in whichever poll finishes its
// transfers or finds its round over, and that is the waiter's if there is one.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
)

// maxScheduled is the longest buffer of a schedule, whose steps then hold up a poll for no longer
// than a chunk of a long message does.
const maxScheduled = 256 << 10

// isShort also heeds the team's cap on scratch, since a schedule reuses none from one piece to the next.
func (s *teamState) isShort(p *Plan) bool {
	return max(len(p.Dst), len(p.Src)) <= min(maxScheduled, max(s.scratchLimit/4, minScratch))
}

// scheduled is an Exchange's state for such a collective.
type scheduled struct {
	exchange  *Exchange
	call      *nonBlocking // nil if none is running
	schedule  algorithm.Schedule
	algorithm func() // a method value, made once
	wait      progress.DetachedWait
	waiting   bool // wait is listed
	resuming  bool
}

// trySchedule starts a collective as a schedule, and reports false if it cannot be one.
func (s *teamState) trySchedule(c *nonBlocking) bool {
	x, p := s.exchange, &c.plan
	if x == nil || !x.placed || s.checked || !s.isShort(p) || s.countsTowardsSegment(p) {
		return false
	}
	x.prefetch(p)
	x.reduceWith(p.Op, p.ElemSize, s.freedom())
	if p.Op != nil && !x.tryLookUpBuiltIn() || x.votesOnOrder(p) {
		return false
	}
	x.begin(context.Background(), c.seq, p)
	x.tag = s.tagOf(p, c.seq)

	r := &x.scheduled
	if r.exchange == nil {
		r.exchange, r.algorithm, r.wait.Describe = x, r.runAlgorithm, x.awaited
	}
	r.call = c
	r.schedule.Record(&x.Member, x, r.algorithm)
	r.resume()
	if r.call != nil {
		r.waiting = true
		s.worker.BeginDetached(&r.wait)
	}
	return true
}

func (r *scheduled) runAlgorithm() { r.exchange.runAlgorithm(&r.call.plan) }

// resume takes what steps it can, if a schedule is running. One that has failed breaks the team at
// once, and ends when its buffers are free.
func (r *scheduled) resume() {
	if r.call == nil || r.resuming {
		return
	}
	x, c := r.exchange, r.call
	r.resuming = true
	done := r.schedule.Advance()
	if x.err != nil {
		x.state.fail(c.seq, c.plan.Kind, x.err)
		done = x.active.Empty()
	}
	r.resuming = false
	switch {
	case done || x.err != nil || x.segment == nil:
		x.watch.stop()
	case r.schedule.AwaitsRound():
		x.watch.set(awaitsRound)
	case r.schedule.AwaitsProducer():
		x.watch.set(awaitsProducer)
	default:
		x.watch.set(awaitsMessages)
	}
	if done {
		r.finish()
	}
}

func (r *scheduled) finish() {
	x, c, s := r.exchange, r.call, r.exchange.state
	var err error
	if x.err == nil {
		s.passTurn()
	} else {
		err = s.team.Wrap(c.plan.Kind.String(), x.err)
	}
	if r.waiting {
		s.worker.EndDetached(&r.wait)
	}
	r.call, r.waiting = nil, false
	r.schedule.Release()
	s.releaseExchange()
	c.finish(err)
}
