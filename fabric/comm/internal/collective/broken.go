package collective

// A collective that fails on one member breaks the team on all, so that nobody waits for it.
//
//	broken  →   to each neighbour: the first collective that fails, and the reason as payload
//
// A team breaks from a sequence number on, so a member that is still finishing an earlier
// collective is not disturbed. A member passes on any break that is earlier than it knew of.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// fail breaks the team because a collective has failed on this member.
func (s *teamState) fail(seq uint64, k Kind, cause error) {
	// Every member finds a checked mismatch for itself. News of the break could get there
	// first, and hide the better error.
	foundByAll := errors.As(cause, new(checkedMismatch))
	s.breakFrom(seq, fmt.Sprintf("%v failed on rank %d: %v", k, s.team.Rank(), cause), !foundByAll)
}

// breakFrom fails every collective from seq on.
func (s *teamState) breakFrom(seq uint64, reason string, announce bool) {
	if seq >= s.brokenFrom {
		return
	}
	s.brokenFrom, s.whyBroken = seq, fmt.Errorf("%w: %s", errs.ErrTeamBroken, reason)
	s.team.Job().Logger().Debug("team broken", "team", s.team, "reason", reason)
	s.team.MarkLocked("team broken")
	if announce {
		s.announceBreak(reason)
	}
	s.stopBroken()
	s.feature.breakChildren(creation{s.team.ID(), seq}, reason)
}

func (s *teamState) announceBreak(reason string) {
	if !s.team.Job().PeersListenLocked() {
		return
	}
	payload := []byte(strings.ToValidUTF8(reason[:min(len(reason), core.MaxInline)], ""))
	for rank := range s.team.Neighbours() {
		s.team.SendControlLocked(rank, controlBroken, s.brokenFrom, 0, payload, 0)
	}
}

func (f *feature) receiveBroken(_ int, h core.Header, payload []byte) bool {
	seq, _ := h.Arguments()
	reason := string(payload)
	if f.job.TeamOfLocked(h) == nil { // the team has been removed, but its children may live
		f.breakChildren(creation{h.TeamID(), seq}, reason)
	}
	f.job.WithTeamLocked(h, func(t *core.Team) { stateKey.Get(t).breakFrom(seq, reason, true) })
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
func (f *feature) breakChildren(from creation, reason string) {
	for s := range f.children[from.parent] {
		if s.creation.seq >= from.seq {
			s.markIncomplete("not every member has it: " + reason)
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

// discardMessages frees the members that are sending to a collective which this rank will
// never run. It lasts as long as the job, so the team's context is never reused.
func (s *teamState) discardMessages() {
	if !s.discarding {
		s.discarding = true
		s.worker.DiscardAll(s.team.Context(), core.ChannelCollective, func(fabric.Message) {})
	}
}

// failRemaining fails this rank's collectives because the team is shut. It tells the other
// members only if it had any under way.
func (s *teamState) failRemaining() {
	if s.turn >= s.brokenFrom {
		return
	}
	s.brokenFrom, s.whyBroken = s.turn, s.team.CheckOpenLocked()
	if s.called > s.turn {
		s.announceBreak(fmt.Sprintf("rank %d has closed the job or the team", s.team.Rank()))
	}
	s.stopBroken()
}
