package comm

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/report/waits"
)

// Destroy frees the team. It is collective, and works on a broken team too. It
// lets earlier collectives and posted handlers finish, discards unreceived
// messages as [Message.Discard] does, and fails unmatched receives with
// [ErrClosed], as it does any later call on the team. Teams made from this one
// live on.
//
// It gives [ErrInvalid] for the world and for a team with live windows, and
// then breaks nothing. If a member is dead, the team is freed without waiting
// and the error is a [*PeerError]. If one has called [Job.Close] instead, it is
// [ErrTeamBroken].
func (t *Team) Destroy(ctx context.Context) error {
	if t.Job() == nil {
		return t.wrap("destroy", errNilTeam)
	}
	j := t.job
	j.driver.Lock()
	defer j.driver.Unlock()
	if err := errors.Join(t.checkDestroyable(), j.mayBlock(ctx)); err != nil {
		return t.wrap("destroy", err)
	}
	t.destroying = true
	t.reconsiderPosts()
	t.heedDesertion()
	seq := t.collectives.next
	t.collectives.next++

	// A goroutine does the work, since the others need it done even if this
	// caller stops waiting. The caller leaves the polling to it, which saves
	// a hand-over for each message.
	op, done := j.newOperation(call{}), make(chan struct{})
	op.about = func() waits.Wait { return t.awaited(newPlan(kindDestroy).signature, seq) }
	j.spawn(func() {
		defer close(done)
		j.driver.Lock()
		defer j.driver.Unlock()
		op.fail(t.destroy(seq))
	})
	j.driver.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if j.driver.Lock(); !op.finished {
		return op.inFlight(t.wrap("destroy", j.explain(ctx.Err(), op.awaited())))
	}
	_, err := op.await(ctx)
	return err
}

// Release is [Team.Destroy] with no communication, for a team that the program
// knows to be quiet: every message has been received, and every post handled.
// Each member calls it in its own time, and none calls Destroy. It gives
// [ErrInvalid] for the world and for a team with live windows, and then breaks
// nothing.
func (t *Team) Release() error {
	if t.Job() == nil {
		return t.wrap("release", errNilTeam)
	}
	t.job.driver.Lock()
	defer t.job.driver.Unlock()
	if err := t.checkDestroyable(); err != nil {
		return t.wrap("release", err)
	}
	fate := fateReleased
	t.shut()
	if c := &t.collectives; c.next > c.turn || c.brokenFrom != unbroken {
		t.endCollectives()
		fate = fateRetired
	}
	t.dispose(fate)
	return nil
}

func (t *Team) checkDestroyable() error {
	switch {
	case t.closed() != nil:
		return t.closed()
	case t.destroying:
		return errTeamClosed
	case t == t.job.world:
		return invalidf("the world lasts until the job is closed")
	case t.windows > 0:
		return invalidf("the team has %d windows that are not freed", t.windows)
	}
	return nil
}

func (t *Team) destroy(seq uint64) error {
	c, j := &t.collectives, t.job
	if !t.hasHandlers() {
		t.shut()
	}
	// An empty collective waits for the earlier ones, and is checked like any.
	p := newPlan(kindDestroy)
	if err := t.execute(context.Background(), seq, &p, func(*exchange) {}); errors.Is(err, ErrMismatch) && j.state < jobShut {
		t.reopen()
		return err
	}

	x := t.startTeardown(context.Background())
	t.failIfDeserted(x)
	x.waitUntil(&c.turned, func() bool { return c.turn >= min(c.next, c.brokenFrom) })
	x.windDown(t.postsIdle, t.shut, func() tally {
		sum := t.postTally()
		sum.inTransit, sum.broken = t.inTransit, boolCount(c.brokenFrom != unbroken)
		sum.open = boolCount(t.state < teamShut)
		return sum
	})
	x.waitUntil(&j.driver.Activity, func() bool { return t.active.first == nil })
	x.release()
	if j.state == jobClosed {
		return t.wrap("destroy", errJobClosed)
	}
	t.shut()
	if x.err != nil || c.brokenFrom != unbroken || x.tally.broken > 0 {
		t.endCollectives()
		t.dispose(fateRetired)
	} else {
		t.dispose(fateClean)
	}
	return t.wrap("destroy", x.err)
}

// shut refuses further calls, fails the receives that have not matched, and
// starts to discard messages.
func (t *Team) shut() {
	if t.state >= teamShut {
		return
	}
	j := t.job
	t.state = teamShut
	j.receivers.enlist()
	t.active.each(func(op *operation) {
		if op.verb == verbRecv {
			op.withdraw(t.closed())
		}
	})
	for m := range t.claimed {
		if m.status.Source != ProcNull {
			j.closing.discarded(j, t, m.claim)
		}
		m.dropped = true
		m.discard()
	}
	t.claimed = nil
	t.sink = j.discardAll(t.context, channelUser, func(op *operation) {
		t.inTransit--
		j.closing.discarded(j, t, messageOf(op))
	})
	j.driver.Broadcast(&j.driver.Activity)
}

// reopen undoes the start of a Destroy that the other members did not call.
func (t *Team) reopen() {
	if t.sink != nil {
		t.sink.stop()
	}
	t.state, t.destroying, t.sink = teamOpen, false, nil
}

// dispose frees a team that is shut. A retired context goes on discarding.
func (t *Team) dispose(f fate) {
	if f != fateRetired {
		t.sink.stop()
	}
	// What is still under way must outlive the team, for Close to find.
	t.active.moveTo(&t.job.service.ops)
	for _, x := range []*exchange{t.collectives.exchange, t.collectives.teardown} {
		if x != nil && x.active.first != nil {
			t.job.closing.strays = append(t.job.closing.strays, x)
		}
	}
	t.remove(f)
	t.job.stats.Destroys++
	t.job.logger.Debug("team destroyed", "team", t)
	t.job.note("team destroyed", t)
}
