package core

// What a rank's failure does to each team that it is in.

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/fabric"
)

// memberFailures are those that this rank knows of, in one team.
type memberFailures struct {
	ranks          []int // ascending
	first          *fabric.PeerError
	reported       *fabric.PeerError // one that has broken the team, which this rank may have yet to see for itself
	unacknowledged *fabric.PeerError // the first since Acknowledge, which AnySource gives
}

// memberFailedLocked fails the probes that need a rank, and the receives from AnySource. The fabric
// fails those that name the rank, but does not know who is in a team.
func (t *Team) memberFailedLocked(err *fabric.PeerError) {
	rank, member := t.members.RankOf(err.Rank)
	if !member {
		return
	}
	f := &t.failures
	i, known := slices.BinarySearch(f.ranks, rank)
	if known {
		return
	}
	f.ranks, t.disturbed = slices.Insert(f.ranks, i, rank), true
	if f.first == nil {
		f.first = err
	}
	if rank == t.rank {
		t.endCallsLocked(err)
		t.DiscardEverythingLocked()
		return
	}
	if f.unacknowledged == nil {
		f.unacknowledged = err
		t.withdrawAnySourceLocked(err)
	}
	t.worker.probes.memberFailed(t, rank)
	t.repeatRevocationLocked(err.Rank)
}

func (t *Team) withdrawAnySourceLocked(err error) {
	t.worker.receives.listWaiting()
	for op := range t.active.All() {
		if op.Call.Verb == VerbRecv && op.Call.Rank == AnySource {
			op.Withdraw(err)
		}
	}
}

func (t *Team) hasFailedLocked(rank int) bool {
	_, found := slices.BinarySearch(t.failures.ranks, rank)
	return found
}

// FailedLocked returns the members that are known to have failed, which the caller must not change.
func (t *Team) FailedLocked() []int { return t.failures.ranks }

// FirstFailureLocked returns that of the first member known to have failed, or nil.
func (t *Team) FirstFailureLocked() *fabric.PeerError { return t.failures.first }

// BrokenByLocked records that a failure has broken the team, so that a revocation can name it.
func (t *Team) BrokenByLocked(death *fabric.PeerError) {
	t.failures.reported = cmp.Or(t.failures.reported, death)
}

// CheckAliveLocked returns the failure of a member, or for AnySource of any member. It
// returns nil if none is known.
func (t *Team) CheckAliveLocked(rank int) error {
	err := t.failures.first
	if err != nil && rank != AnySource {
		err = t.job.failed[t.members.JobRank(rank)]
	}
	if err == nil {
		return nil
	}
	return err
}

// checkSourceLocked returns why a receive or a probe that has found no message must not wait, or nil.
func (t *Team) checkSourceLocked(src int) error {
	if src != AnySource {
		return t.CheckAliveLocked(src)
	}
	if t.failures.unacknowledged == nil {
		return nil // and not a nil pointer in an interface
	}
	return t.failures.unacknowledged
}

// Failed implements comm.Team.Failed, or with acknowledge, comm.Team.Acknowledge.
func (t *Team) Failed(acknowledge bool) []int {
	if t.Job() == nil {
		return nil
	}
	w := t.worker
	w.Lock()
	defer w.Unlock()
	w.Poll()
	t.job.awaitSuspectsLocked()
	if acknowledge {
		t.failures.unacknowledged = nil
	}
	return slices.Clone(t.failures.ranks)
}
