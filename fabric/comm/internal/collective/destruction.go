package collective

// The steps of Destroy. Its caller takes them, and if that one's context ends, a goroutine takes over
// at the same step. A step that could not be taken over half way is left to the goroutine from the start.

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A destruction is a Destroy that is under way.
type destruction struct {
	state       *teamState
	seq         uint64
	hasHandlers bool

	// next is the step to take, or nil after the last. A step sets its successor, or else reports
	// false and leaves itself to be taken again with a context that cannot end.
	next func(*destruction, context.Context) bool

	wave     algorithm.Schedule
	lastWave core.Counts
	err      error // the result
}

// run takes the steps that remain, and reports whether it has taken the last. Close waits for it.
func (d *destruction) run(ctx context.Context) (finished bool) {
	j := d.state.team.Job()
	j.BeginTaskLocked()
	defer j.EndTaskLocked()
	for d.next != nil {
		if !d.next(d, ctx) {
			return false
		}
	}
	return true
}

// takeTurn runs an empty collective, which waits for the earlier ones and has its signature checked like any.
func (d *destruction) takeTurn(ctx context.Context) bool {
	s, t := d.state, d.state.team
	if !d.hasHandlers {
		t.ShutLocked()
	}
	if mayWait := s.checked || s.turn != d.seq; mayWait && ctx.Done() != nil {
		return false
	}
	err := s.executeTraced(context.Background(), d.seq, &Plan{Signature: SignatureOf(destroy)}, func(*Exchange) {})
	if errors.Is(err, errs.ErrMismatch) && t.Job().StateLocked() < core.JobShut {
		t.ReopenLocked()
		d.next, d.err = nil, err
		return true
	}
	s.startTeardown(context.Background()).Abort(t.CheckRevokedLocked())
	s.abortDestroyIfMissing()
	d.next = (*destruction).awaitCollectives
	return true
}

// awaitCollectives waits for those before a break, which may still be running.
func (d *destruction) awaitCollectives(ctx context.Context) bool {
	s := d.state
	if !d.wait(ctx, &s.turnPassed, func() bool { return s.turn >= min(s.called, s.brokenFrom) }) {
		return false
	}
	d.next = (*destruction).startWave
	return true
}

// startWave and finishWave are [Exchange.AwaitTermination], with each sum as a schedule.
func (d *destruction) startWave(ctx context.Context) bool {
	t, x := d.state.team, d.state.teardown
	// Handlers can keep the waves going for ever, with no wait long enough to look at the context.
	if ctx.Err() != nil || !d.wait(ctx, &d.state.worker.Activity, t.FeaturesIdleLocked) {
		return false
	}
	x.counts = t.CountsLocked()
	d.wave.Record(&x.Member, x, x.sumCounts)
	d.next = (*destruction).finishWave
	return true
}

func (d *destruction) finishWave(ctx context.Context) bool {
	x := d.state.teardown
	for !d.wave.Advance() && !x.Failed() {
		if !d.wait(ctx, &x.waiters, x.TransfersFinished) {
			return false
		}
	}
	if x.TransfersFinished() { // or else the fabric may still be using the scratch
		d.wave.Release()
	}
	d.next = (*destruction).startWave
	if x.Failed() || x.endWave(&d.lastWave, d.state.team.ShutLocked) {
		d.next = (*destruction).end
	}
	return true
}

// end frees a team that has come through whole, once its last calls have finished.
func (d *destruction) end(ctx context.Context) bool {
	s, x := d.state, d.state.teardown
	if !d.wait(ctx, &s.worker.Activity, s.team.IdleLocked) {
		return false
	}
	isWhole := x.err == nil && x.counts.Broken == 0 && s.brokenFrom == unbroken
	if !isWhole && ctx.Done() != nil {
		return false
	}
	x.release()
	switch d.next = nil; {
	case s.worker.Stopped():
		d.err = s.team.Wrap("destroy", errs.ErrJobClosed)
	case isWhole:
		s.free(core.ReuseNow)
	default:
		d.err = s.team.Wrap("destroy", s.retireAfter(x.err))
	}
	return true
}

// retireAfter retires a team that is not whole. It returns the teardown's error, unless the program
// has dealt with the cause.
func (s *teamState) retireAfter(err error) error {
	s.retire()
	dealtWith := s.team.CheckRevokedLocked() != nil || s.shrunk && errors.Is(err, fabric.ErrPeerFailed)
	if err != nil && !dealtWith {
		return err
	}
	recovery.AwaitRetirementLocked(s.team)
	return nil
}

// wait waits until done is true or the teardown has failed. It reports false if the context ends first.
func (d *destruction) wait(ctx context.Context, q *progress.Queue, done func() bool) bool {
	x := d.state.teardown
	return d.state.worker.Wait(ctx, q, func() bool { return x.Failed() || done() }, x.awaited) == nil
}

func (d *destruction) awaited() waits.Wait { return d.state.awaited(SignatureOf(destroy), d.seq) }
