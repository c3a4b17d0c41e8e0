package recovery

// A team that is broken, revoked or has a dead member may have messages on the way that nobody has
// counted. So a member that destroys it keeps its context, drains it, and then contributes to one
// more agreement. Once that is decided, every living member's messages have arrived.

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/agreement"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// RetireLocked frees, in the background, the context of a team that has been disposed of.
func RetireLocked(t *core.Team) {
	s := stateLocked(t)
	s.retires = true
	s.stopCalling()
	t.DiscardEverythingLocked()
	t.DrainLocked(s.contributeOnceIdle)
}

// AwaitRetirementLocked waits for that, unless a member is dead, or the job is shut.
func AwaitRetirementLocked(t *core.Team) {
	s, w := stateLocked(t), t.Worker()
	over := func() bool {
		return s.hasRetired() || t.FirstFailureLocked() != nil || s.jobIsShut() || s.member(retiring).Out()
	}
	_ = w.Wait(context.Background(), &w.Activity, over, s.awaitedRetirement) // whose only error is the context's
}

func (s *teamState) awaitedRetirement() waits.Wait { return s.awaited("destroy", retiring) }

func (s *teamState) jobIsShut() bool { return s.team.Job().StateLocked() >= core.JobShut }

func (s *teamState) hasRetired() bool {
	_, active := s.feature.teams[s]
	return !active
}

// contributeOnceIdle waits for the team's last calls and accesses. Few teams have any by now.
func (s *teamState) contributeOnceIdle() {
	t, w := s.team, s.team.Worker()
	ready := func() bool { return t.FeaturesIdleLocked() || s.jobIsShut() }
	if ready() {
		s.contribute()
		return
	}
	t.Job().GoLocked(func() {
		w.Lock()
		defer w.Unlock()
		_ = w.Wait(context.Background(), &w.Activity, ready, s.awaitedRetirement)
		s.contribute()
	})
}

func (s *teamState) contribute() {
	m := s.member(retiring)
	if s.jobIsShut() { // this rank needs no more contexts
		m.Fail(s.team.Rank())
		return
	}
	m.Start(agreement.Value{})
	s.advanceRetiring()
}

func (s *teamState) advanceRetiring() {
	t, m := s.team, s.members[retiring]
	if !s.retires && s.feature.closing != nil { // this rank has called Close instead
		m.Fail(t.Rank())
	}
	if m.Decided() == 0 || s.hasRetired() || s.jobIsShut() {
		return
	}
	// A member that has not taken part may be alive, and only absent or out of another's reach.
	maySend := func(rank int) bool { return !t.Job().HasStoppedLocked(t.JobRank(rank)) }
	if slices.ContainsFunc(m.Failed(), maySend) {
		t.FreeContextLocked(core.ReuseLast)
	} else {
		t.FreeContextLocked(core.ReuseNow)
	}
}
