package comm

// How every rank learns of a death. A fabric notices only peers that it talks
// to, so each rank connects to the next living one, and whoever notices a death
// tells its neighbours. A rank that is told passes it on and tries to reach the
// dead rank itself: it acts only on its own fabric's word, which comes after
// everything that the dead rank had delivered.

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weft-hpc/weft/internal/network"
)

// watchNext connects to the next rank that is not known to be dead.
func (j *Job) watchNext() {
	next := (j.rank + 1) % j.size
	for j.dead[next] != nil && next != j.rank {
		next = (next + 1) % j.size
	}
	if next != j.rank {
		j.notify(next, noticeHello, notice{}, nil, 0)
	}
}

// peerFailed is the fabric's report of a death.
func (j *Job) peerFailed(err *PeerError) {
	if j.state == jobClosed || j.dead[err.Rank] != nil {
		return
	}
	if j.dead == nil {
		j.dead = make(map[int]*PeerError)
	}
	// A launcher reports a process that ends. A peer that is only out of reach
	// may show in no call of the program's, so the first is a warning.
	level := slog.LevelInfo
	if network.IsUnreachable(err) && !j.anyUnreachable() {
		level = slog.LevelWarn
	}
	j.dead[err.Rank] = err
	j.logger.Log(context.Background(), level, "peer failed", "peer", err.Rank, "cause", err.Err)
	j.note(fmt.Sprintf("rank %d failed", err.Rank), j.world)
	for t := range j.contexts.live() {
		t.noteDeath(err)
	}
	j.windows.anyDead.Store(true)
	if j.spreadDeath(err.Rank) {
		j.watchNext()
	}
}

// anyUnreachable reports whether a peer has failed that may be alive.
func (j *Job) anyUnreachable() bool {
	for _, err := range j.dead {
		if network.IsUnreachable(err) {
			return true
		}
	}
	return false
}

func (j *Job) hearOfDeath(rank int) {
	if j.world.has(rank) && rank != j.rank && !j.rumours[rank] && j.spreadDeath(rank) {
		j.notify(rank, noticeHello, notice{}, nil, 0)
	}
}

// spreadDeath tells the neighbours of a death, once. It reports false if the
// job no longer cares.
func (j *Job) spreadDeath(rank int) bool {
	if j.local != nil && j.local.over.Load() {
		return false
	}
	if j.rumours[rank] {
		return true
	}
	if j.rumours == nil {
		j.rumours = make(map[int]bool)
	}
	j.rumours[rank] = true
	j.world.neighbours(func(to int) {
		if !j.rumours[to] {
			j.notify(to, noticeDeath, notice{a: uint64(rank)}, nil, 0)
		}
	})
	return true
}

// noteDeath fails what the fabric cannot know to depend on a dead rank.
func (t *Team) noteDeath(err *PeerError) {
	if _, member := t.members.RankOf(err.Rank); !member || t.dead != nil {
		return
	}
	t.dead = err
	t.active.each(func(op *operation) {
		if op.verb == verbRecv && op.peer == AnySource {
			op.withdraw(err)
		}
	})
	if x := t.collectives.teardown; x != nil {
		x.abort(err)
	}
}

// deathOf returns the error for needing a member, or any member, that is dead.
func (t *Team) deathOf(rank int) error {
	err := t.dead
	if err != nil && rank != AnySource {
		err = t.job.dead[t.members.JobRank(rank)]
	}
	if err == nil {
		return nil
	}
	return err
}
