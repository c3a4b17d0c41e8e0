package core

// Revoking a team, which spreads as neighbours.go describes.
//
//	revoke  →   to each neighbour: the member that has called Revoke, and any death that it knew of
//
// A member that hears ends its own calls, and then drains the team. Nothing is discarded before
// that, since its sender would take it to have been received.

import (
	"cmp"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A revocation says why a team is revoked.
type revocation struct {
	by    int               // a member
	death *fabric.PeerError // or nil
}

func (r *revocation) err() error {
	if r.death == nil {
		return fmt.Errorf("%w by rank %d", errs.ErrRevoked, r.by)
	}
	return fmt.Errorf("%w by rank %d, after %w", errs.ErrRevoked, r.by, r.death)
}

// Revoke implements comm.Team.Revoke.
func (t *Team) Revoke() {
	if t.Job() == nil {
		return
	}
	t.worker.Lock()
	defer t.worker.Unlock()
	t.worker.Poll() // in which the fabric reports a death that has just failed one of the caller's operations
	t.RevokeLocked()
}

// RevokeLocked is Revoke for a caller that holds the lock. It works while Destroy waits, too.
func (t *Team) RevokeLocked() {
	if t.ended == nil && !t.RemovedLocked() && t.job.state < JobShut {
		t.learnOfRevocationLocked(revocation{t.rank, cmp.Or(t.failures.first, t.failures.reported, t.suspectedMemberLocked())})
	}
}

// CheckRevokedLocked returns the error of a team that is revoked, or whose rank is left out, or else nil.
func (t *Team) CheckRevokedLocked() error { return t.ended }

func (j *Job) receiveRevokeLocked(from int, h Header, _ []byte) bool {
	t, known := j.FindTeamLocked(h)
	if !known {
		j.AfterFormingLocked(h, func() { j.receiveRevokeLocked(from, h, nil) })
		return true
	}
	if t == nil {
		return true
	}
	by, death := h.Arguments()
	if !t.Has(int(by)) {
		return false
	}
	t.learnOfRevocationLocked(revocation{int(by), j.DecodeFailureLocked(death)})
	return true
}

func (t *Team) learnOfRevocationLocked(r revocation) {
	if t.revocation != nil {
		return
	}
	t.revocation = &r
	t.job.logger.Debug("team revoked", "team", t, "by", r.by)
	t.MarkLocked("team revoked")
	for rank := range t.NeighboursLocked() {
		t.SendRevocationLocked(rank)
	}
	t.endCallsLocked(r.err())
	t.DrainLocked(nil)
}

// repeatRevocationLocked follows the failure of a job rank.
func (t *Team) repeatRevocationLocked(failed int) {
	if t.revocation == nil {
		return
	}
	if successor, changed := t.NewSuccessorLocked(failed); changed {
		t.SendRevocationLocked(successor)
	}
}

// HasRevocationLocked reports whether this rank knows that a member has revoked the team.
func (t *Team) HasRevocationLocked() bool { return t.revocation != nil }

// SendRevocationLocked tells a member that the team is revoked, if it is.
func (t *Team) SendRevocationLocked(to int) {
	if t.revocation != nil && t.job.PeersListenLocked() {
		t.SendControlLocked(to, controlRevoke, uint64(t.revocation.by), EncodeFailure(t.revocation.death), nil, 0)
	}
}

// endCallsLocked gives an error to the team's pending and later calls, unless they have one already.
func (t *Team) endCallsLocked(err error) {
	if t.ended != nil {
		return
	}
	t.ended, t.disturbed = err, true
	if t.RemovedLocked() {
		return
	}
	w := t.worker
	w.receives.listWaiting()
	t.active.End()
	w.probes.retryTeam(t)
	for _, feature := range t.job.features {
		feature.TeamRevoked(t)
	}
	w.Broadcast(&w.Activity)
}

// End gives each of the program's operations the error of its team, which has been revoked. One
// that cannot be withdrawn gets it as it finishes.
func (l *List) End() {
	for op := range l.All() {
		if op.Call.Verb == nil || op.ending == held {
			continue
		}
		op.ending = revoked
		op.Withdraw(op.Call.Team.ended)
	}
}

// EncodeFailure returns a word that stands for a failure, or for nil, in a control message.
func EncodeFailure(err *fabric.PeerError) uint64 {
	if err == nil {
		return 0
	}
	return uint64(err.Rank) + 1
}

// DecodeFailureLocked undoes EncodeFailure. It does not take the rank to have failed.
func (j *Job) DecodeFailureLocked(word uint64) *fabric.PeerError {
	if word == 0 || word > uint64(j.size) {
		return nil
	}
	rank := int(word - 1)
	j.SuspectLocked(rank)
	return j.ReportedFailureLocked(rank)
}
