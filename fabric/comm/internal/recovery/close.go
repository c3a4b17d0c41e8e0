package recovery

// After a death, Close waits for no other rank's program. But a member that has the result of an
// agreement may be the only one left that does, and if it went, the others would decide otherwise.
// So it first settles: it starts an agreement with the same number, which each member joins by
// itself once it has that result.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// BeginCloseLocked follows the call of Close. From now on it calls abort if the other members of
// a team start an agreement that needs this rank.
func BeginCloseLocked(j *core.Job, abort func(error)) {
	f := featureKey.Get(j.World())
	f.abortClose = abort
	for s := range f.teams {
		s.stopCalling()
		s.advance()
	}
}

// SettleLocked waits until every living member has each result that this rank has had.
func SettleLocked(ctx context.Context, j *core.Job) error {
	f, w := featureKey.Get(j.World()), j.Worker()
	var started []*teamState
	for s := range f.teams {
		if m := s.members[calls]; m != nil && m.Decided() > 0 {
			s.settle(m.Decided())
			started = append(started, s)
		}
	}
	for _, s := range started {
		m := s.members[settling]
		settled := func() bool { return !m.Busy() || m.Out() || s.hasRetired() }
		if err := w.WaitUntil(ctx, &w.Activity, settled, func() waits.Wait { return s.awaited("Close, after an agreement", settling) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *teamState) settle(number uint64) {
	if m := s.member(settling); number > m.Started() {
		m.Join(number)
	}
}

func (s *teamState) advanceSettling() {
	if wanted := s.members[settling].Wanted(); s.member(calls).Decided() >= wanted || s.refusal != nil {
		s.settle(wanted)
	}
}
