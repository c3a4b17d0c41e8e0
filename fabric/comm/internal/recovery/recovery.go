// Package recovery runs the agreements that survive a member's death. A team has up to four
// series of them, which do not wait for each other or for its collectives:
//
//   - The program's calls of Agree and Shrink (call.go).
//   - Settling, before a rank that has had a result leaves the job early (close.go).
//   - Hearing, before a rank that knows of a revocation does so (close.go).
//   - Retiring, before the context of a team that has ended badly is used again (retire.go).
//
// Only the first has a member leave out a rank on another's word. The algorithm is in package
// agreement, and wire.go carries its messages.
//
// Every method needs the worker's lock, and so does a function whose name ends in Locked.
package recovery

import (
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/agreement"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A series is one of a team's series of agreements.
type series uint8

const (
	calls series = iota
	settling
	hearing
	retiring
	seriesCount
)

// A feature is the package's state for one job.
type feature struct {
	core.NopLifecycle
	job     *core.Job
	teams   map[*teamState]struct{} // until they have retired
	spare   freelist.List[call]
	closing Handshake // nil until Close
}

// A teamState is the package's state for one team. It is made on first use.
type teamState struct {
	feature *feature
	team    *core.Team
	members [seriesCount]*agreement.Member // likewise

	calls   fifo.Queue[*call]
	running bool  // the first of those has started
	refusal error // once a living member is known to be missing from them

	leavingOut bool // leaveOutReported is running
	retires    bool // this member has ended the team badly
}

var (
	featureKey = core.NewKey[feature]()
	stateKey   = core.NewKey[teamState]()
)

// InstallLocked adds agreements to a job. It is for [core.Config.Features].
func InstallLocked(j *core.Job) {
	f := &feature{job: j, teams: map[*teamState]struct{}{}}
	featureKey.Set(j.World(), f)
	j.AddFeatureLocked(f)
	j.Worker().HandleControl(controlAgreement, f.receive)
}

func stateLocked(t *core.Team) *teamState {
	s := stateKey.Get(t)
	if s == nil {
		s = &teamState{feature: featureKey.Get(t.Job().World()), team: t}
		s.feature.teams[s] = struct{}{}
		stateKey.Set(t, s)
	}
	return s
}

func (s *teamState) member(in series) *agreement.Member {
	if s.members[in] == nil {
		m := agreement.New(s.team.Rank(), s.team.Size(), func(to int, m *agreement.Message) { s.send(to, in, m) })
		for _, rank := range s.team.FailedLocked() {
			m.Fail(rank)
		}
		s.members[in] = m
	}
	return s.members[in]
}

// advance acts on whatever a message or a failure has changed.
func (s *teamState) advance() {
	if s.members[calls] != nil {
		s.leaveOutReported()
		s.advanceCalls()
		s.checkNotMissing()
	}
	if s.members[settling] != nil {
		s.advanceSettling()
	}
	if s.members[hearing] != nil {
		s.joinOnce(hearing, 1)
	}
	if s.members[retiring] != nil {
		s.advanceRetiring()
	}
}

// leaveOutReported makes the job's view match that of the program's agreements.
func (s *teamState) leaveOutReported() {
	t, m := s.team, s.members[calls]
	if len(m.Failed()) > len(t.FailedLocked()) && !s.leavingOut {
		s.leavingOut = true // since each rank that is left out brings us here again
		defer func() { s.leavingOut = false }()
		for _, rank := range slices.Clone(m.Failed()) {
			t.Job().LeaveOutLocked(t.JobRank(rank))
		}
	}
	if m.Out() {
		t.Job().LeaveOutLocked(t.JobRank(t.Rank()))
	}
}

func (f *feature) PeerFailed(err *fabric.PeerError) {
	for s := range f.teams {
		rank, isMember := s.team.RankOf(err.Rank)
		if !isMember {
			continue
		}
		for _, m := range s.members {
			if m != nil {
				m.Fail(rank)
			}
		}
		s.advance()
	}
}

// TeamRevoked makes sure that Close finds the team.
func (f *feature) TeamRevoked(t *core.Team) { stateLocked(t) }

func (f *feature) Leave(t *core.Team) (hasHandlers bool) {
	if s := stateKey.Get(t); s != nil && !t.IsWorld() {
		s.stopCalling()
	}
	return false
}

// Idle lets Destroy wait for a team's calls. Close ends them instead.
func (f *feature) Idle(t *core.Team) bool {
	s := stateKey.Get(t)
	return s == nil || t.IsWorld() || s.calls.Len() == 0
}

// Retired lets the members that still wait for this one go on without it.
func (f *feature) Retired(t *core.Team) {
	s := stateKey.Get(t)
	if s == nil {
		return
	}
	delete(f.teams, s)
	for _, m := range s.members[settling:] {
		if m != nil && m.Wanted() > m.Decided() {
			m.Fail(t.Rank())
		}
	}
	t.Worker().Broadcast(&t.Worker().Activity)
}

func (f *feature) Shut() {
	for s := range f.teams {
		s.failCalls(errs.ErrJobClosed)
	}
}

// Abandon has nothing to do, since Shut has ended every call.
func (f *feature) Abandon() {}
