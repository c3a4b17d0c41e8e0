// Package rma implements windows: one-sided access to an array on each member of a team.
//
// A member's array is reached by one of three routes: as mapped memory, by the fabric's
// own operations (native.go), or by messages that its owner serves (origin.go and
// target.go). The first and last update it with the processor (update.go), so one window may mix them.
// Native atomics are not atomic against the processor's, so a window that uses them does
// so for every member, the owner included.
//
// Mapped memory is reached without the worker's lock. Methods of [Window] take the lock
// when they need it, unless their name ends in Locked.
package rma

import (
	"iter"
	"maps"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A feature is the package's state for one job. Its methods need the worker's lock.
type feature struct {
	core.NopLifecycle
	job *core.Job

	windows map[uint64]*Window                  // those that hold memory, by id
	byTeam  map[*core.Team]map[*Window]struct{} // the same
	mapped  int                                 // how many of those have a mapping
	lastID  uint64
	unfreed map[*core.Team]int // how many windows of each team the program has yet to free

	incoming       map[int]*fifo.Queue[*incomingAccess] // by the origin's job rank
	retries        map[line]*fifo.Queue[retry]
	lockWaits      freelist.List[lockWait]
	immediateReads uint32 // gets and atomics that the fabric completed within their call
}

var featureKey = core.NewKey[feature]()

// InstallLocked adds windows to a job. It is for [core.Config.Features].
func InstallLocked(j *core.Job) {
	f := &feature{
		job: j, windows: map[uint64]*Window{}, byTeam: map[*core.Team]map[*Window]struct{}{}, unfreed: map[*core.Team]int{},
		incoming: map[int]*fifo.Queue[*incomingAccess]{}, retries: map[line]*fifo.Queue[retry]{},
	}
	featureKey.Set(j.World(), f)
	j.AddFeatureLocked(f)
	j.Worker().HandleControl(controlAccess, f.receiveAccess)
	j.Worker().HandleControl(controlLock, f.receiveLock)
}

func (f *feature) add(w *Window) {
	f.windows[w.id] = w
	w.traced = f.job.TracedLocked()
	if f.byTeam[w.team] == nil {
		f.byTeam[w.team] = map[*Window]struct{}{}
	}
	f.byTeam[w.team][w] = struct{}{}
	w.disturbed.Store(w.traced || w.team.FirstFailureLocked() != nil)
	if w.hasMapping() {
		f.mapped++
	}
}

func (f *feature) remove(w *Window) {
	if f.windows[w.id] == w && w.hasMapping() {
		f.mapped--
	}
	delete(f.windows, w.id)
	delete(f.byTeam[w.team], w)
}

func (f *feature) PeerFailed(err *fabric.PeerError) {
	for _, w := range f.windows {
		rank, isMember := w.team.RankOf(err.Rank)
		if !isMember {
			continue
		}
		w.disturbed.Store(true)
		if f.job.HasStoppedLocked(err.Rank) {
			w.forgetFailed(rank)
		}
		w.failLocksLocked(rank, err)
	}
}

func (f *feature) TeamRevoked(t *core.Team) {
	for w := range f.byTeam[t] {
		w.disturbed.Store(true)
		w.active.End()
		w.endLockWaitsLocked(t.CheckRevokedLocked())
	}
}

// Retired frees the windows whose Free has failed, which peers might have gone on using until now.
func (f *feature) Retired(t *core.Team) {
	for w := range f.byTeam[t] {
		if w.serving.Empty() { // or else Close frees it
			w.releaseLocked()
		}
	}
	delete(f.byTeam, t)
}

func (f *feature) CheckDestroy(t *core.Team) error {
	if n := f.unfreed[t]; n > 0 {
		return errs.Invalidf("the team has %d windows that are not freed", n)
	}
	return nil
}

func (f *feature) Forget(t *core.Team) { delete(f.unfreed, t) }

// Shut refuses further accesses, and flushes those that have been made. It waits for any in mapped
// memory: if this rank then leaves early, its peers take back its locks and permits.
func (f *feature) Shut() {
	for _, w := range f.windows {
		w.drain()
		if f.job.LeavesEarlyLocked() {
			w.endLockWaitsLocked(errs.ErrJobClosed)
		} else {
			w.giveUpLocksLocked(errs.ErrJobClosed)
		}
		w.flushInBackgroundLocked()
	}
}

// Idle ignores accesses until every rank has shut the job, since Close's waves need not wait
// for them. A team that is being destroyed has only windows whose Free has failed.
func (f *feature) Idle(t *core.Team) bool {
	if t.IsWorld() {
		return f.job.StateLocked() < core.JobAllShut || allIdle(maps.Values(f.windows))
	}
	return allIdle(maps.Keys(f.byTeam[t]))
}

func allIdle(windows iter.Seq[*Window]) bool {
	for w := range windows {
		if !w.active.Empty() {
			return false
		}
	}
	return true
}

func (f *feature) Abandon() {
	for _, w := range f.windows {
		w.active.Abandon()
		w.serving.Abandon()
		w.releaseLocked()
	}
}
