package collective

// A member that calls Close will be missing from any collective that it has not called.
// A correct program has no such collective, so the news must cost little.
//
//	closing       →   from the closing member to the next one only
//	missing seen  →   to each neighbour, from a member that has called such a collective
//
// Both carry the first collective that the missing member has not called, and its rank.
// The next member stays quiet unless it calls that collective, and then the news reaches
// all. If the next member calls Close instead, it tells its own next in the same way.

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A missingMember is a member that will not call some of a team's collectives. If a rank
// hears of several, it keeps the one that stopped at the earliest collective.
type missingMember struct {
	rank    int
	from    uint64 // the first collective that it has not called
	lacks   string // if not empty, some member never had the team, and this says why
	actedOn bool   // the team is broken, and the neighbours have been told
}

func (m *missingMember) String() string {
	if m.lacks != "" {
		return m.lacks
	}
	return fmt.Sprintf("rank %d has called Close instead of this collective", m.rank)
}

// announceClosing is a team's part in the start of Close.
func (s *teamState) announceClosing() {
	if t := s.team; !t.DestroyingLocked() && t.Size() > 1 {
		t.SendControlLocked((t.Rank()+1)%t.Size(), controlClosing, s.called, uint64(t.Rank()), nil, 0)
	}
}

// missingHandler returns the handler for news of a missing member. Awaited is whether the
// message means that some member is waiting for it.
func (f *feature) missingHandler(awaited bool) core.ControlHandler {
	return func(_ int, h core.Header, _ []byte) bool {
		from, rank := h.Arguments()
		f.job.WithTeamLocked(h, func(t *core.Team) { stateKey.Get(t).learnOfMissing(int(rank), from, awaited) })
		return true
	}
}

func (s *teamState) learnOfMissing(rank int, from uint64, awaited bool) {
	if s.missing == nil || from < s.missing.from {
		awaited = awaited || s.missing != nil && s.missing.actedOn
		s.missing = &missingMember{rank: rank, from: from}
	}
	if awaited || s.called > s.missing.from || s.team.DestroyingLocked() {
		s.actOnMissing()
	}
}

// actOnMissing fails what waits for the missing member, if there is one, here and on the
// other members. That includes Destroy, which survives any other break.
func (s *teamState) actOnMissing() {
	m := s.missing
	if m == nil || m.actedOn {
		return
	}
	m.actedOn = true
	if s.team.Job().PeersListenLocked() {
		for rank := range s.team.NeighboursLocked() {
			s.team.SendControlLocked(rank, controlMissingSeen, m.from, uint64(m.rank), nil, 0)
		}
	}
	s.breakFrom(m.from, breakage{reason: m.String()}, false)
	s.abortDestroyIfMissing()
}

// markIncomplete breaks a team that some member never had.
func (s *teamState) markIncomplete(why breakage) {
	if s.missing != nil && s.missing.lacks != "" {
		return
	}
	s.missing = &missingMember{lacks: why.reason, actedOn: true}
	s.breakFrom(0, why, true)
	s.abortDestroyIfMissing()
}

// abortDestroyIfMissing spares the world's teardown. That is Close, which the missing
// member has called too.
func (s *teamState) abortDestroyIfMissing() {
	if s.missing != nil && s.teardown != nil && !s.team.IsWorld() {
		s.teardown.Abort(fmt.Errorf("%w: %v", errs.ErrTeamBroken, s.missing))
	}
}
