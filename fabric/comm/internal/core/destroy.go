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
	t.state, t.disturbed = teamShut, true
	w.receives.listWaiting()
	for op := range t.active.All() {
		call := op.Call // Withdraw may recycle op
		withdrawn := call.Verb == VerbRecv && op.Withdraw(t.CheckOpenLocked())
		if withdrawn && j.state >= JobShut {
			j.closing.failed.Add(1, call.String)
		}
	}
	w.probes.retryTeam(t)
	if !t.awaitsDrainLocked() {
		t.dropClaimedLocked(AnySource)
	}
	t.DiscardLocked(ChannelUser)
	for _, feature := range j.features {
		feature.TeamShut(t)
	}
	w.Broadcast(&w.Activity)
}

// dropClaimedLocked discards the messages from a job rank, or from AnySource, that probes have claimed.
func (t *Team) dropClaimedLocked(from int) {
	for m := range t.claimed {
		if from != AnySource && m.claim.Peer != from {
			continue
		}
		if m.status.Source != ProcNull {
			t.job.reportDiscardLocked(t, m.claim)
		}
		m.dropped = true
		m.discardLocked()
		delete(t.claimed, m)
	}
}

// awaitsDrainLocked reports whether a message may be discarded only once its sender has drained the team.
// That one may not yet know that the team is revoked, and would take its send to have succeeded.
func (t *Team) awaitsDrainLocked() bool { return t.revocation != nil && t.job.state < JobShut }

// DiscardLocked discards a channel's messages, for as long as the team has its context.
func (t *Team) DiscardLocked(channel uint8) {
	if t.discarders[channel] != nil || t.state == teamRemoved || t.awaitsDrainLocked() {
		return
	}
	t.discarders[channel] = t.worker.discardAll(t.context, channel, func(m fabric.Message) {
		if channel == ChannelUser {
			t.inTransit--
			t.job.reportDiscardLocked(t, m)
		}
	})
}

// DiscardEverythingLocked is DiscardLocked for each channel of a team that has ended.
func (t *Team) DiscardEverythingLocked() {
	for channel := range t.discardableChannels() {
		t.DiscardLocked(channel)
	}
}

func (t *Team) stopDiscardingLocked(channel int) {
	if r := t.discarders[channel]; r != nil {
		r.stop()
		t.discarders[channel] = nil
	}
}

// ReopenLocked undoes the start of a Destroy that the other members did not call.
func (t *Team) ReopenLocked() {
	t.stopDiscardingLocked(ChannelUser)
	t.state = teamOpen
	t.destroying = false
}

// DisposeLocked takes a team that is shut out of the job. It then retires, which is to keep
// its context until [Team.FreeContextLocked].
func (t *Team) DisposeLocked() {
	w := t.worker
	// Operations that are still under way outlive the team, and Close must be able to find them.
	for op := range t.active.All() {
		t.active.remove(op)
		w.Background.Add(op)
	}
	t.state = teamRetiring
	t.forgetLocked()
	w.Counters.Destroys++
	t.job.logger.Debug("team destroyed", "team", t)
	t.MarkLocked("team destroyed")
}
