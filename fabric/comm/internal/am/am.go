// Package am implements active messages: a post runs a handler on another rank, whatever
// that rank's program is doing.
//
//	post  →            the handler's id and the payload's size, with the payload or followed by it
//	      ←  credit    each time that a quarter of the sender's credit has been handled
//
// A sender waits while it has no credit left with the receiver. Posts queue at the receiver
// by sender. While any sender's oldest post can run, a goroutine runs them, taking the
// senders in turn.
//
// A function takes the worker's lock itself, unless its name ends in Locked. Every method
// needs it held, but for runHandlers.
package am

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// The package's control messages. Each is about a team.
const (
	controlPost   core.ControlKind = 6
	controlCredit core.ControlKind = 7
)

// A Handler is a comm.Handler.
type Handler = func(ctx context.Context, src int, payload []byte) error

// A feature is the package's state for one job. Its counts include the teams that have been
// removed, and posts that arrived for those, which Close must account for too.
type feature struct {
	core.NopLifecycle
	job         *core.Job
	hasHandlers bool                // on any team that there has been
	counts      map[int]*postCounts // by job rank
	running     int                 // teams whose handlers' goroutine is running
}

// The postCounts of a rank are the posts that have gone to it, and those of its own that have been handled.
type postCounts struct{ posted, handled int64 }

// A teamState is the package's state for one team. It is made on first use.
type teamState struct {
	feature         *feature
	team            *core.Team
	handlers        map[int]Handler
	peers           map[int]*peer     // by job rank
	ready           fifo.Queue[*peer] // those whose oldest post can run
	running         bool
	posted, handled int64
	err             error // a handler's, which no Quiesce has returned
	discarded       error // describes the first post that was dropped for want of a handler
}

// A peer is a member that posts have gone to or come from.
type peer struct {
	jobRank int
	counts  *postCounts    // on all teams
	spent   int            // the credit taken by this rank's posts to it
	posters progress.Queue // those that wait for credit

	queue    fifo.Queue[*post] // its posts to this rank
	queued   bool              // it is in teamState.ready, or its post is running
	toReturn int               // the credit of its handled posts that has not been returned
	cutOff   bool              // a payload was lost when it failed, so no later post may run
}

var (
	featureKey = core.NewKey[feature]()
	stateKey   = core.NewKey[teamState]()
)

// InstallLocked adds active messages to a job. It is for [core.Config.Features].
func InstallLocked(j *core.Job) {
	f := &feature{job: j, counts: map[int]*postCounts{}}
	featureKey.Set(j.World(), f)
	j.AddFeatureLocked(f)
	j.Worker().HandleControl(controlPost, f.receivePost)
	j.Worker().HandleControl(controlCredit, f.receiveCredit)
}

func stateLocked(t *core.Team) *teamState {
	s := stateKey.Get(t)
	if s == nil {
		s = &teamState{feature: featureKey.Get(t.Job().World()), team: t, handlers: map[int]Handler{}, peers: map[int]*peer{}}
		stateKey.Set(t, s)
	}
	return s
}

func (s *teamState) peer(jobRank int) *peer {
	p := s.peers[jobRank]
	if p == nil {
		p = &peer{jobRank: jobRank, counts: s.feature.countsOf(jobRank)}
		s.peers[jobRank] = p
	}
	return p
}

func (f *feature) countsOf(jobRank int) *postCounts {
	if f.counts[jobRank] == nil {
		f.counts[jobRank] = new(postCounts)
	}
	return f.counts[jobRank]
}

// PeerFailed wakes the posts that wait for the rank's credit.
func (f *feature) PeerFailed(err *fabric.PeerError) {
	for s := range stateKey.All(f.job) {
		if p := s.peers[err.Rank]; p != nil {
			f.job.Worker().Broadcast(&p.posters)
		}
	}
}

// TeamShut wakes the team's posts that wait for credit.
func (f *feature) TeamShut(t *core.Team) {
	if s := stateKey.Get(t); s != nil {
		for _, p := range s.peers {
			t.Worker().Broadcast(&p.posters)
		}
	}
}

// TeamRevoked does the same, and has the posts that wait for a handler dropped.
func (f *feature) TeamRevoked(t *core.Team) {
	f.TeamShut(t)
	if s := stateKey.Get(t); s != nil {
		s.scheduleAll()
	}
}

// Leave ends the wait of any post for its handler to be registered: see teamState.blocked.
func (f *feature) Leave(t *core.Team) (hasHandlers bool) {
	if !t.IsWorld() {
		s := stateKey.Get(t)
		if s == nil {
			return false
		}
		s.scheduleAll()
		return len(s.handlers) > 0
	}
	for s := range stateKey.All(f.job) {
		s.scheduleAll()
	}
	return f.hasHandlers
}

func (f *feature) Idle(t *core.Team) bool {
	if t.IsWorld() {
		return f.running == 0
	}
	s := stateKey.Get(t)
	return s == nil || !s.running
}

// Count has no blocked posts to count, since none blocks once the rank is leaving. Close goes on
// without the ranks that Shrink has left out, and so without their counts.
func (f *feature) Count(t *core.Team, sum *core.Counts) {
	if !t.IsWorld() {
		if s := stateKey.Get(t); s != nil {
			sum.Posted += s.posted
			sum.Handled += s.handled
		}
		return
	}
	for rank, counts := range f.counts {
		if t.CheckAliveLocked(rank) == nil {
			sum.Posted += counts.posted
			sum.Handled += counts.handled
		}
	}
}

// Forget drops the team's posts, which then count as handled.
func (f *feature) Forget(t *core.Team) {
	if s := stateKey.Get(t); s != nil {
		for _, p := range s.peers {
			p.counts.handled += int64(p.queue.Len())
			p.queue = fifo.Queue[*post]{}
		}
	}
}

// Describe names the posts that wait for their handlers to be registered.
func (f *feature) Describe(t *core.Team, r *waits.Rank) {
	s := stateKey.Get(t)
	if s == nil {
		return
	}
	for _, jobRank := range slices.Sorted(maps.Keys(s.peers)) {
		if m := s.blocked(s.peers[jobRank]); m != nil {
			src, _ := t.RankOf(jobRank)
			r.LacksHandler = true
			r.Unmatched.Add(1, func() string {
				return fmt.Sprintf("a post on %v from rank %d, whose id %d has no handler", t, src, m.id)
			})
		}
	}
}

// Abandon warns of what no Quiesce has reported.
func (f *feature) Abandon() {
	for s := range stateKey.All(f.job) {
		if s.discarded != nil {
			f.job.Logger().Warn("Close discarded posts that were never handled", "team", s.team, "first", s.discarded)
		}
		if s.err != nil {
			f.job.Logger().Warn("a handler failed, and no Quiesce reported it", "team", s.team, "error", s.err)
		}
	}
}
