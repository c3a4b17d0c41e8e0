package collective

// Non-blocking collectives. Each is a record in its team's queue until its turn. A short one then
// runs as a schedule, which whoever polls drives: see scheduled.go. Any other would hold up those
// polls, or must call the program's own Op, so it runs on a goroutine. A team has at most one such.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A nonBlocking is the record of a non-blocking collective that has not finished.
type nonBlocking struct {
	state    *teamState
	seq      uint64
	plan     Plan
	op       *core.Operation   // its request's
	describe func() waits.Wait // a method value, made once
	endSpan  func(error)       // nil unless the job is traced
}

// Start starts a non-blocking collective.
func Start(t *core.Team, p *Plan) *core.Request {
	if t.Job() == nil {
		return core.FailedRequest(t.Wrap(p.Kind.String(), errs.ErrNilTeam))
	}
	w := t.Worker()
	w.Lock()
	defer w.Unlock()
	s := stateKey.Get(t)
	seq, err := s.admit(t.Job().Lifetime(), p)
	if err != nil {
		return core.FailedRequest(t.Wrap(p.Kind.String(), err))
	}
	c := s.feature.spareCalls.Get()
	if c.describe == nil {
		c.describe = c.awaited
	}
	c.plan = *p
	c.state, c.seq, c.op = s, seq, w.NewOperation(core.Call{})
	c.op.Describe = c.describe
	if t.Job().TracedLocked() {
		c.endSpan = t.TraceLocked(p.Kind.String(), p.Length)
	}
	request := c.op.NewRequest()
	t.Job().BeginTaskLocked()
	if s.running == nil && seq == s.turn { // then nothing is queued, since every earlier collective has had its turn
		s.launch(c)
	} else {
		s.started.Push(c)
	}
	return request
}

// launch begins a non-blocking collective whose turn it is.
func (s *teamState) launch(c *nonBlocking) {
	s.running = c
	if !s.trySchedule(c) {
		c.op.Run(c.runBlocking)
	}
}

// runStarted runs the non-blocking collectives whose turn has come, until one has to wait.
func (s *teamState) runStarted() {
	if s.inRunStarted { // one has just finished at once, and the loop below goes on
		return
	}
	s.inRunStarted = true
	for s.running == nil && s.started.Len() > 0 && s.started.Front().seq == s.turn {
		s.launch(s.started.Pop())
	}
	s.inRunStarted = false
}

// runBlocking runs the collective on a goroutine, which starts without the lock. Close aborts it.
func (c *nonBlocking) runBlocking() {
	s := c.state
	s.worker.Lock()
	defer s.worker.Unlock()
	err := s.team.Wrap(c.plan.Kind.String(), errOpPanicked) // which stands if execute does not return
	defer func() { c.finish(err) }()
	var body func(*Exchange)
	if c.plan.Op != nil && !s.checked && s.isShort(&c.plan) {
		body = func(x *Exchange) {
			x.identify(c.plan.Op) // so that later ones can be schedules
			x.runAlgorithm(&c.plan)
		}
	}
	err = s.execute(context.Background(), c.seq, &c.plan, body)
}

// finish completes the request, recycles the record, and runs the next collective.
func (c *nonBlocking) finish(err error) {
	s := c.state
	if c.endSpan != nil {
		c.endSpan(err)
	}
	c.op.Complete(err)
	c.plan = Plan{}
	c.state, c.op, c.endSpan = nil, nil, nil
	s.feature.spareCalls.Put(c)
	s.team.Job().EndTaskLocked()
	if s.running == c {
		s.running = nil
		s.runStarted()
	}
}

// failStarted fails the queued collectives that the team's break has reached.
func (s *teamState) failStarted() {
	for s.started.Len() > 0 && s.started.Back().seq >= s.brokenFrom {
		c := s.started.PopBack()
		c.finish(s.team.Wrap(c.plan.Kind.String(), s.whyBroken))
	}
}

func (c *nonBlocking) awaited() waits.Wait {
	if x := c.state.exchange; x != nil && x.scheduled.call == c {
		return x.awaited()
	}
	return c.state.awaited(c.plan.Signature, c.seq)
}

// describeStarted adds to a report the queued collectives that no goroutine waits for.
func (s *teamState) describeStarted(r *waits.Rank) {
	for i := range s.started.Len() {
		if c := *s.started.At(i); !c.op.HasWaiter() {
			r.Pending.Add(1, func() string { return c.awaited().What })
		}
	}
}
