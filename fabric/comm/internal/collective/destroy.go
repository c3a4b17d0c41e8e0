package collective

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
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
	d := &destruction{state: s, seq: s.called, hasHandlers: hasHandlers, next: (*destruction).takeTurn}
	s.called++

	if d.run(ctx) {
		return d.err
	}

	// The other members need the rest done even if this caller stops waiting.
	op := w.NewOperation(core.Call{})
	op.Describe = d.awaited
	op.Run(func() {
		w.Lock()
		defer w.Unlock()
		d.run(context.Background())
		op.Complete(d.err)
	})
	op.AwaitRunner(ctx)
	if !op.Finished() {
		return op.InFlight(t.Wrap("destroy", w.Explain(ctx.Err(), op.Awaited())))
	}
	_, err := op.Result(ctx)
	return err
}

// free ends a team for which no message is on the way.
func (s *teamState) free(reuse core.Reuse) {
	s.team.ShutLocked()
	s.team.DisposeLocked()
	s.team.FreeContextLocked(reuse)
	s.recycleExchanges()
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
