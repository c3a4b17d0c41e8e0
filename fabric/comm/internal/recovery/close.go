package recovery

// After a death, Close waits for no other rank's program. But the closing rank may be the only one
// left that has the result of an agreement, or knows of a revocation. So it first starts an
// agreement that the other members join by themselves:
//
//   - Settling has the number of the last result. A member joins once it has that result.
//   - Hearing has the number 1. The revocation goes before each message, so a member joins at once.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A Handshake is the collective part of Close. If it fails, the other ranks see this one fail.
type Handshake interface {
	Abort(error)
	Failed() bool
}

// BeginCloseLocked follows the call of Close. From now on it may abort the handshake, if the other
// members of a team start an agreement that needs this rank.
func BeginCloseLocked(j *core.Job, h Handshake) {
	f := featureKey.Get(j.World())
	f.closing = h
	for s := range f.teams {
		s.stopCalling()
		s.advance()
	}
}

// SettleLocked waits until every living member has each result and each revocation that this rank has.
func SettleLocked(ctx context.Context, j *core.Job) error {
	type pending struct {
		*teamState
		in series
	}
	f, w := featureKey.Get(j.World()), j.Worker()
	var started []pending
	for s := range f.teams {
		if m := s.members[calls]; m != nil && m.Decided() > 0 {
			s.joinOnce(settling, m.Decided())
			started = append(started, pending{s, settling})
		}
		if s.team.HasRevocationLocked() {
			s.joinOnce(hearing, 1)
			started = append(started, pending{s, hearing})
		}
	}
	for _, p := range started {
		m := p.members[p.in]
		over := func() bool { return !m.Busy() || m.Out() || p.hasRetired() }
		describe := func() waits.Wait { return p.awaited("Close, to pass on an agreement or a revocation", p.in) }
		if err := w.WaitUntil(ctx, &w.Activity, over, describe); err != nil {
			return err
		}
	}
	return nil
}

// noteEarlyLeaver follows a message of those two agreements. A rank in the last step of Close answers
// none, so it must give up that step, in which it would wait for the leaver as that waits for it.
func (f *feature) noteEarlyLeaver(sender int) {
	if f.job.StateLocked() == core.JobAllShut {
		f.closing.Abort(f.job.ReportedFailureLocked(sender))
	}
}

// joinOnce joins an agreement, unless this member has already joined it or a later one.
func (s *teamState) joinOnce(in series, number uint64) {
	if m := s.member(in); number > m.Started() {
		m.Join(number)
	}
}

func (s *teamState) advanceSettling() {
	if wanted := s.members[settling].Wanted(); s.member(calls).Decided() >= wanted || s.refusal != nil {
		s.joinOnce(settling, wanted)
	}
}
