package core

// How every rank learns of a failure. A fabric notices only peers that it talks to, so
// each rank connects to the next living one, and announces any failure that it notices.
//
//	failure  →   to each neighbour in the world; the failed ranks are its payload
//
// A rank that hears an announcement passes it on, and pings the failed rank. It marks
// that rank failed only when its own fabric says so, which is after everything that the
// failed rank had delivered. Only an agreement takes another rank's word: see leaveout.go.

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/network"
)

// watchNextLocked connects to the next rank.
func (j *Job) watchNextLocked() {
	if next := (j.rank + 1) % j.size; next != j.rank {
		j.worker.Ping(next)
	}
}

// markFailedLocked is the fabric's [fabric.Config.Failed].
func (j *Job) markFailedLocked(err *fabric.PeerError) {
	if j.state == JobClosed || j.failed[err.Rank] != nil && !j.hearsay[err.Rank] {
		return
	}
	delete(j.hearsay, err.Rank)
	j.recordFailureLocked(err)
}

// recordFailureLocked acts on a failure. If that is hearsay, it runs again when the fabric reports it.
func (j *Job) recordFailureLocked(err *fabric.PeerError) {
	// A launcher reports a process that ends. A peer that is only out of reach
	// may show in no call of the program's, so the first is a warning.
	level := slog.LevelInfo
	if network.IsUnreachable(err) && !j.anyUnreachableLocked() {
		level = slog.LevelWarn
	}
	j.failed[err.Rank] = err
	delete(j.suspects, err.Rank)
	j.logger.Log(context.Background(), level, "peer failed", "peer", err.Rank, "cause", err.Err)
	j.world.MarkLocked(fmt.Sprintf("rank %d failed", err.Rank))
	for t := range j.contexts.formed {
		t.memberFailedLocked(err)
	}
	for _, feature := range j.features {
		feature.PeerFailed(err)
	}
	if !j.PeersListenLocked() {
		return
	}
	j.announceFailureLocked(err.Rank)
	if next, changed := j.world.NewSuccessorLocked(err.Rank); changed {
		j.sendFailuresLocked(next, slices.Sorted(maps.Keys(j.announced)))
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

// HasUnconfirmedDeathLocked reports whether another rank has announced a failure that this one has yet to see.
func (j *Job) HasUnconfirmedDeathLocked() bool {
	for rank := range j.announced {
		if j.failed[rank] == nil {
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
	for neighbour := range j.world.NeighboursLocked() {
		j.sendFailuresLocked(neighbour, []int{rank})
	}
}

func (j *Job) sendFailuresLocked(to int, ranks []int) {
	j.worker.SendControl(to, controlFailure, Header{}, AppendRanks(nil, ranks), 0)
}

func (j *Job) receiveFailuresLocked(_ int, _ Header, payload []byte) bool {
	ranks, ok := j.world.DecodeRanks(payload)
	for _, rank := range ranks {
		if rank != j.rank && !j.announced[rank] && j.PeersListenLocked() {
			j.announceFailureLocked(rank)
			j.worker.Ping(rank)
		}
	}
	return ok
}

// PeersListenLocked reports whether any rank could still be waiting for news from this one.
func (j *Job) PeersListenLocked() bool { return j.state < JobAllShut && !j.local.isOver() }
