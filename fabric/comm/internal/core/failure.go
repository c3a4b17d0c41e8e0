package core

// How every rank learns of a failure. A fabric notices only peers that it talks to, so
// each rank connects to the next living one, and announces any failure that it notices.
//
//	failure  →   to each neighbour in the world; the Header's third word is the failed rank
//
// A rank that hears an announcement passes it on, and pings the failed rank. It marks
// that rank failed only when its own fabric says so, which is after everything that the
// failed rank had delivered.

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/network"
)

// watchNextLocked connects to the next rank that is not known to have failed.
func (j *Job) watchNextLocked() {
	next := (j.rank + 1) % j.size
	for j.failed[next] != nil && next != j.rank {
		next = (next + 1) % j.size
	}
	if next != j.rank {
		j.worker.Ping(next)
	}
}

// markFailedLocked is the fabric's [fabric.Config.Failed].
func (j *Job) markFailedLocked(err *fabric.PeerError) {
	if j.state == JobClosed || j.failed[err.Rank] != nil {
		return
	}
	// A launcher reports a process that ends. A peer that is only out of reach
	// may show in no call of the program's, so the first is a warning.
	level := slog.LevelInfo
	if network.IsUnreachable(err) && !j.anyUnreachableLocked() {
		level = slog.LevelWarn
	}
	j.failed[err.Rank] = err
	j.logger.Log(context.Background(), level, "peer failed", "peer", err.Rank, "cause", err.Err)
	j.world.MarkLocked(fmt.Sprintf("rank %d failed", err.Rank))
	for t := range j.TeamsLocked() {
		t.memberFailedLocked(err)
	}
	for _, feature := range j.features {
		feature.PeerFailed(err)
	}
	if !j.local.isOver() {
		j.announceFailureLocked(err.Rank)
		j.watchNextLocked()
	}
}

// anyUnreachableLocked reports whether a peer has failed that may be alive.
func (j *Job) anyUnreachableLocked() bool {
	for _, err := range j.failed {
		if network.IsUnreachable(err) {
			return true
		}
	}
	return false
}

// announceFailureLocked tells the neighbours of a failure, unless it has done so before.
func (j *Job) announceFailureLocked(rank int) {
	if j.announced[rank] {
		return
	}
	j.announced[rank] = true
	for neighbour := range j.world.Neighbours() {
		if !j.announced[neighbour] {
			j.worker.SendControl(neighbour, controlFailure, Header{2: uint64(rank)}, nil, 0)
		}
	}
}

func (j *Job) receiveFailureLocked(_ int, h Header, _ []byte) bool {
	rank := int(h[2])
	if j.world.Has(rank) && rank != j.rank && !j.announced[rank] && !j.local.isOver() {
		j.announceFailureLocked(rank)
		j.worker.Ping(rank)
	}
	return true
}

// memberFailedLocked fails the probes that need a rank, and at a team's first failure, the
// receives from AnySource. The fabric fails those that name the rank, but does not know who
// is in a team.
func (t *Team) memberFailedLocked(err *fabric.PeerError) {
	rank, member := t.members.RankOf(err.Rank)
	if !member {
		return
	}
	if t.firstFailure == nil {
		t.firstFailure = err
		t.withdrawAnySourceLocked(err)
	}
	t.worker.probes.memberFailed(t, rank)
}

func (t *Team) withdrawAnySourceLocked(err error) {
	t.worker.receives.listWaiting()
	for op := range t.active.All() {
		if op.Call.Verb == VerbRecv && op.Call.Rank == AnySource {
			op.Withdraw(err)
		}
	}
}

// CheckAliveLocked returns the failure of a member, or for AnySource of any member. It
// returns nil if none is known.
func (t *Team) CheckAliveLocked(rank int) error {
	err := t.firstFailure
	if err != nil && rank != AnySource {
		err = t.job.failed[t.members.JobRank(rank)]
	}
	if err == nil {
		return nil
	}
	return err
}

// PeersListenLocked reports whether any rank could still be waiting for news from this one.
func (j *Job) PeersListenLocked() bool { return j.state < JobAllShut && !j.local.isOver() }
