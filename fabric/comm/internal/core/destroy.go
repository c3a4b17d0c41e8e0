package core

// The local steps of ending a team. Package collective puts them in order.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// CheckDestroyLocked returns why the team may not be destroyed or released, or nil.
func (t *Team) CheckDestroyLocked() error {
	switch {
	case t.isShutLocked():
		return t.CheckOpenLocked()
	case t.destroying:
		return errs.ErrTeamClosed
	case t.IsWorld():
		return errs.Invalidf("the world lasts until the job is closed")
	}
	for _, feature := range t.job.features {
		if err := feature.CheckDestroy(t); err != nil {
			return err
		}
	}
	return nil
}

// ShutLocked refuses further calls, fails the receives and probes that have not matched, and
// starts to discard the program's messages.
func (t *Team) ShutLocked() {
	if t.isShutLocked() {
		return
	}
	j, w := t.job, t.worker
	t.state = teamShut
	w.receives.listWaiting()
	for op := range t.active.All() {
		call := op.Call // Withdraw may recycle op
		withdrawn := call.Verb == VerbRecv && op.Withdraw(t.CheckOpenLocked())
		if withdrawn && j.state >= JobShut {
			j.closing.failed.Add(1, call.String)
		}
	}
	w.probes.retryTeam(t)
	for m := range t.claimed {
		if m.status.Source != ProcNull {
			j.reportDiscardLocked(t, m.claim)
		}
		m.dropped = true
		m.discardLocked()
	}
	t.claimed = nil
	t.discarder = w.DiscardAll(t.context, ChannelUser, func(m fabric.Message) {
		t.inTransit--
		j.reportDiscardLocked(t, m)
	})
	for _, feature := range j.features {
		feature.TeamShut(t)
	}
	w.Broadcast(&w.Activity)
}

// ReopenLocked undoes the start of a Destroy that the other members did not call.
func (t *Team) ReopenLocked() {
	if t.discarder != nil {
		t.discarder.stop()
		t.discarder = nil
	}
	t.state = teamOpen
	t.destroying = false
}

// DisposeLocked frees a team that is shut. A context that is never reused goes on discarding.
func (t *Team) DisposeLocked(reuse Reuse) {
	w := t.worker
	if reuse != ReuseNever {
		t.discarder.stop()
	}
	// Operations that are still under way outlive the team, and Close must be able to find them.
	for op := range t.active.All() {
		t.active.remove(op)
		w.Background.Add(op)
	}
	t.RemoveLocked(reuse)
	w.Counters.Destroys++
	t.job.logger.Debug("team destroyed", "team", t)
	t.MarkLocked("team destroyed")
}
