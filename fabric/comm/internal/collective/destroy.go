package collective

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// Destroy implements comm.Team.Destroy.
func Destroy(ctx context.Context, t *core.Team) error {
	if t.Job() == nil {
		return t.Wrap("destroy", errs.ErrNilTeam)
	}
	j, w := t.Job(), t.Worker()
	w.Lock()
	defer w.Unlock()
	if err := errors.Join(t.CheckDestroyLocked(), j.CheckMayBlockLocked(ctx)); err != nil {
		return t.Wrap("destroy", err)
	}
	hasHandlers := t.LeaveLocked()
	s := stateKey.Get(t)
	seq := s.called
	s.called++

	// A goroutine does the work, since the other members need it done even if this
	// caller stops waiting. The caller leaves the polling to that goroutine, which saves
	// a hand-over for each message.
	op, done := w.NewOperation(core.Call{}), make(chan struct{})
	op.Describe = func() waits.Wait { return s.awaited(SignatureOf(destroy), seq) }
	j.GoLocked(func() {
		defer close(done)
		w.Lock()
		defer w.Unlock()
		op.Complete(s.destroy(seq, hasHandlers))
	})
	w.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
	w.Lock()
	if !op.Finished() {
		return op.InFlight(t.Wrap("destroy", w.Explain(ctx.Err(), op.Awaited())))
	}
	_, err := op.Result(ctx)
	return err
}

func (s *teamState) destroy(seq uint64, hasHandlers bool) error {
	t := s.team
	if !hasHandlers {
		t.ShutLocked()
	}
	// An empty collective waits for the earlier ones, and has its signature checked like any.
	err := s.executeTraced(context.Background(), seq, &Plan{Signature: SignatureOf(destroy)}, func(*Exchange) {})
	if errors.Is(err, errs.ErrMismatch) && t.Job().StateLocked() < core.JobShut {
		t.ReopenLocked()
		return err
	}

	x := s.startTeardown(context.Background())
	x.Abort(t.CheckRevokedLocked())
	s.abortDestroyIfMissing()
	x.waitOn(&s.turnPassed, func() bool { return s.turn >= min(s.called, s.brokenFrom) })
	totals := x.AwaitTermination(t.FeaturesIdleLocked, t.CountsLocked, t.ShutLocked)
	x.WaitUntil(t.IdleLocked)
	x.release()
	if s.worker.Stopped() {
		return t.Wrap("destroy", errs.ErrJobClosed)
	}
	if x.err == nil && totals.Broken == 0 && s.brokenFrom == unbroken {
		s.free(core.ReuseNow)
		return nil
	}
	s.retire()
	dealtWith := t.CheckRevokedLocked() != nil || s.shrunk && errors.Is(x.err, fabric.ErrPeerFailed)
	if x.err != nil && !dealtWith {
		return t.Wrap("destroy", x.err)
	}
	recovery.AwaitRetirementLocked(t)
	return nil
}

// free ends a team for which no message is on the way.
func (s *teamState) free(reuse core.Reuse) {
	s.team.ShutLocked()
	s.team.DisposeLocked()
	s.team.FreeContextLocked(reuse)
}

// retire ends any other. Its context is freed once every living member has ended it too.
func (s *teamState) retire() {
	s.team.ShutLocked()
	s.failRemaining()
	s.team.DisposeLocked()
	recovery.RetireLocked(s.team)
}

// Release implements comm.Team.Release.
func Release(t *core.Team) error {
	if t.Job() == nil {
		return t.Wrap("release", errs.ErrNilTeam)
	}
	t.Worker().Lock()
	defer t.Worker().Unlock()
	if err := t.CheckDestroyLocked(); err != nil {
		return t.Wrap("release", err)
	}
	s := stateKey.Get(t)
	// A member that is late for an agreement may yet ask this one for the result.
	if s.called == s.turn && s.brokenFrom == unbroken && !recovery.HasAgreedLocked(t) {
		s.free(core.ReuseLast)
	} else {
		s.retire()
	}
	return nil
}
