package collective

// A collective that fails on one member breaks the team on all, so that nobody waits for it.
//
//	broken  →   to each neighbour: the first collective that fails, any death that is the cause,
//	            and the reason as payload
//
// A team breaks from a sequence number on, so a member that is still finishing an earlier
// collective is not disturbed. A member passes on any break that is earlier than it knew of.

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A breakage says why a team is broken.
type breakage struct {
	reason string
	death  *fabric.PeerError // if that is the cause
}

func (b breakage) err() error {
	if b.death == nil {
		return fmt.Errorf("%w: %s", errs.ErrTeamBroken, b.reason)
	}
	return errs.Explain(fmt.Sprintf("%v: %s", errs.ErrTeamBroken, b.reason), errs.ErrTeamBroken, b.death)
}

// deathIn returns the peer's failure that an error wraps, or nil.
func deathIn(err error) (death *fabric.PeerError) {
	errors.As(err, &death)
	return death
}

// fail breaks the team because a collective has failed on this member.
func (s *teamState) fail(seq uint64, k Kind, cause error) {
	// Every member finds a checked mismatch for itself. News of the break could get there
	// first, and hide the better error.
	foundByAll := errors.As(cause, new(checkedMismatch))
	s.breakFrom(seq, breakage{fmt.Sprintf("%v failed on rank %d: %v", k, s.team.Rank(), cause), deathIn(cause)}, !foundByAll)
}

// breakFrom fails every collective from seq on.
func (s *teamState) breakFrom(seq uint64, b breakage, announce bool) {
	if seq >= s.brokenFrom {
		return
	}
	s.brokenFrom, s.whyBroken = seq, cmp.Or(s.team.CheckRevokedLocked(), b.err())
	s.team.Job().Logger().Debug("team broken", "team", s.team, "reason", b.reason)
	s.team.MarkLocked("team broken")
	s.team.BrokenByLocked(b.death)
	if announce {
		s.announceBreak(b)
	}
	s.stopBroken()
	s.feature.breakChildren(creation{s.team.ID(), seq}, b)
}

// TeamRevoked breaks the team. The other members hear of the revocation for themselves, but not that
// a collective under way here has failed, and so may have made teams that this member lacks.
func (f *feature) TeamRevoked(t *core.Team) {
	s, why := stateKey.Get(t), t.CheckRevokedLocked()
	isLeftOut := f.job.CheckIncludedLocked() != nil
	s.whyBroken = why
	s.breakFrom(s.turn, breakage{why.Error(), deathIn(why)}, s.called > s.turn || isLeftOut)
	if s.teardown != nil && !t.IsWorld() {
		s.teardown.Abort(why)
	}
}

func (s *teamState) announceBreak(b breakage) {
	s.announced = &b
	for rank := range s.team.NeighboursLocked() {
		s.sendBreak(rank)
	}
}

// repeatBreak follows the failure of a job rank.
func (s *teamState) repeatBreak(failed int) {
	if s.announced == nil {
		return
	}
	if successor, changed := s.team.NewSuccessorLocked(failed); changed {
		s.sendBreak(successor)
	}
}

func (s *teamState) sendBreak(to int) {
	if !s.team.Job().PeersListenLocked() {
		return
	}
	reason := s.announced.reason
	payload := []byte(strings.ToValidUTF8(reason[:min(len(reason), core.MaxInline)], ""))
	s.team.SendControlLocked(to, controlBroken, s.brokenFrom, core.EncodeFailure(s.announced.death), payload, 0)
}

func (f *feature) receiveBroken(_ int, h core.Header, payload []byte) bool {
	seq, death := h.Arguments()
	b := breakage{string(payload), f.job.DecodeFailureLocked(death)}
	if f.job.TeamOfLocked(h) == nil { // the team has been removed, but its children may live
		f.breakChildren(creation{h.TeamID(), seq}, b)
	}
	f.job.WithTeamLocked(h, func(t *core.Team) { stateKey.Get(t).breakFrom(seq, b, true) })
	return true
}

// A creation is the collective that made a team.
type creation struct {
	parent core.TeamID
	seq    uint64
}

func (f *feature) addChild(s *teamState) {
	parent := s.creation.parent
	if f.children[parent] == nil {
		f.children[parent] = map[*teamState]struct{}{}
	}
	f.children[parent][s] = struct{}{}
}

func (f *feature) removeChild(s *teamState) {
	parent := s.creation.parent
	delete(f.children[parent], s)
	if len(f.children[parent]) == 0 {
		delete(f.children, parent)
	}
}

// breakChildren breaks the teams that a parent made from some collective on. That
// collective has failed on a member, which therefore lacks those teams.
func (f *feature) breakChildren(from creation, b breakage) {
	for s := range f.children[from.parent] {
		if s.creation.seq >= from.seq {
			s.markIncomplete(breakage{"not every member has it: " + b.reason, b.death})
		}
	}
}

// stopBroken fails the collectives from brokenFrom on, whether they wait or run.
func (s *teamState) stopBroken() {
	s.worker.Broadcast(&s.turnPassed)
	for _, q := range s.queued {
		s.worker.Broadcast(q)
	}
	s.failStarted()
	if s.turn < s.brokenFrom {
		return // an earlier collective is still to finish
	}
	if s.exchange != nil {
		s.exchange.Abort(s.whyBroken)
	}
	s.discardMessages()
}

// discardMessages frees the members that are sending to a collective which this rank will never run.
func (s *teamState) discardMessages() { s.team.DiscardLocked(core.ChannelCollective) }

// failRemaining fails this rank's collectives because the team is shut. It tells the other
// members only if it had any under way.
func (s *teamState) failRemaining() {
	if s.turn >= s.brokenFrom {
		return
	}
	s.brokenFrom, s.whyBroken = s.turn, s.team.CheckOpenLocked()
	if s.called > s.turn {
		s.announceBreak(breakage{fmt.Sprintf("rank %d has closed the job or the team", s.team.Rank()), s.deathBehindShut()})
	}
	s.stopBroken()
}

// deathBehindShut returns the failure that the other members are to blame, which may be this rank's, or nil.
func (s *teamState) deathBehindShut() *fabric.PeerError {
	t := s.team
	if t.FirstFailureLocked() == nil && t.Job().LeavesEarlyLocked() {
		return &fabric.PeerError{Rank: t.JobRank(t.Rank())}
	}
	return t.FirstFailureLocked()
}
