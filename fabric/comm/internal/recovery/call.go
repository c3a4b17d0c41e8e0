package recovery

// The program's calls. Each waits in its team's queue, and is finished by whichever poll brings its
// result, so one that is interrupted goes on.

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/agreement"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// The flags of a call's contribution. Shrink's is [agreement.Uniform].
const (
	calledAgree = agreement.FirstFreeFlag << iota
	votedFalse
)

// A Finisher makes a call's result from the members' data, or undoes its start after an error.
// Interrupted says that the program has stopped waiting. It returns the call's error.
type Finisher func(data []byte, err error, interrupted bool) error

type call struct {
	state       *teamState
	name        string
	value       agreement.Value // this member's, and then the result
	finisher    Finisher        // or nil
	interrupted bool
	op          *core.Operation
	describe    func() waits.Wait // a method value, made once
}

// Agree implements comm.Team.Agree.
func Agree(ctx context.Context, t *core.Team, ok bool) (bool, error) {
	const name = "agree"
	if t.Job() == nil {
		return false, t.Wrap(name, errs.ErrNilTeam)
	}
	t.Worker().Lock()
	defer t.Worker().Unlock()
	if err := CheckCallLocked(ctx, t); err != nil {
		return false, t.Wrap(name, err)
	}
	own := agreement.Value{Flags: calledAgree}
	if !ok {
		own.Flags |= votedFalse
	}
	flags, err := stateLocked(t).run(ctx, name, own, nil)
	return flags == calledAgree && err == nil, err
}

// GatherLocked gives every member that finishes it the same data: that of each living member, in
// order. It must follow CheckCallLocked.
func GatherLocked(ctx context.Context, t *core.Team, name string, own []byte, finish Finisher) error {
	_, err := stateLocked(t).run(ctx, name, agreement.Value{Flags: agreement.Uniform, Data: own}, finish)
	return err
}

// CheckCallLocked returns why an agreement may not start, or nil.
func CheckCallLocked(ctx context.Context, t *core.Team) error {
	if t.DestroyingLocked() {
		return errs.ErrTeamClosed
	}
	return cmp.Or(t.CheckNotShutLocked(), t.Job().CheckIncludedLocked(), t.Job().CheckMayBlockLocked(ctx))
}

// HasAgreedLocked reports whether this member has taken part in one of the program's agreements.
func HasAgreedLocked(t *core.Team) bool {
	s := stateKey.Get(t)
	return s != nil && s.members[calls] != nil
}

func (s *teamState) run(ctx context.Context, name string, own agreement.Value, finish Finisher) (_ agreement.Flags, err error) {
	t := s.team
	if t.Job().TracedLocked() {
		endSpan := t.TraceLocked(name, 0)
		defer func() { endSpan(err) }()
	}
	c := s.feature.spare.Get()
	if c.describe == nil {
		c.describe = c.awaited
	}
	op := t.Worker().NewOperation(core.Call{})
	op.Describe = c.describe
	c.state, c.name, c.value, c.finisher, c.op = s, name, own, finish, op
	s.calls.Push(c)
	s.member(calls)
	s.advanceCalls()

	if err := op.Wait(ctx); !op.Finished() {
		c.interrupted = true
		return 0, op.InFlight(t.Wrap(name, err))
	}
	flags := c.value.Flags
	*c = call{describe: c.describe}
	s.feature.spare.Put(c)
	_, err = op.Result(ctx)
	return flags, err
}

// advanceCalls finishes the calls that have their results, and starts the next.
func (s *teamState) advanceCalls() {
	m := s.members[calls]
	for s.calls.Len() > 0 {
		switch {
		case m.Out():
			s.failCalls(s.team.Job().CheckIncludedLocked())
		case s.refusal != nil:
			s.failCalls(s.refusal)
		case !s.running:
			s.running = true
			m.Start(s.calls.Front().value)
		case m.Busy():
			return
		default:
			s.running = false
			s.calls.Pop().finish(m.Result(), nil)
		}
	}
}

// failCalls is for a team that will take no more.
func (s *teamState) failCalls(err error) {
	for s.calls.Len() > 0 {
		s.calls.Pop().finish(agreement.Value{}, err)
	}
}

var errMixedCalls = fmt.Errorf("%w: some members have called Agree, and others Shrink", errs.ErrMismatch)

func (c *call) finish(result agreement.Value, err error) {
	if both := calledAgree | agreement.Uniform; result.Flags&both == both {
		err = errMixedCalls
	}
	if c.finisher != nil {
		err = c.finisher(result.Data, err, c.interrupted)
	}
	c.value = result
	c.op.Complete(c.state.team.Wrap(c.name, err))
}

func (c *call) awaited() waits.Wait {
	return c.state.awaited(c.name, calls)
}

// awaited describes a wait for an agreement.
func (s *teamState) awaited(what string, in series) waits.Wait {
	wait := waits.Wait{What: fmt.Sprintf("%s on %v", what, s.team)}
	if m := s.members[in]; m != nil && m.Busy() {
		for _, rank := range m.Awaited() {
			wait.Peers = append(wait.Peers, s.team.JobRank(rank))
		}
	}
	return wait
}

// stopCalling follows this member's last call.
func (s *teamState) stopCalling() {
	if m := s.members[calls]; m != nil {
		m.WatchForNext()
		s.checkNotMissing()
	}
}

// checkNotMissing makes sure that no member waits for a call that this one will never make. As a rule
// their call then fails, as any collective would. But a rank may have called Close before it could
// know of a death or a revocation. It then fails instead, so that the others recover without it.
func (s *teamState) checkNotMissing() {
	t, m, closing := s.team, s.members[calls], s.feature.closing
	switch {
	case m.Wanted() <= m.Started() || s.calls.Len() > 0 || s.refusal != nil:
	case t.DestroyingLocked() || s.retires:
		s.refuseCalls(t.JobRank(t.Rank()))
	case closing == nil:
	case closing.Failed() || s.needsRecovery():
		closing.Abort(fmt.Errorf("%w: other members have called Agree or Shrink on %v, and this rank has not", errs.ErrTeamBroken, t))
	default:
		s.refuseCalls(t.JobRank(t.Rank()))
	}
}

// needsRecovery reports whether the team is revoked, or may have a dead member.
func (s *teamState) needsRecovery() bool {
	t := s.team
	return t.HasRevocationLocked() || t.FirstFailureLocked() != nil || t.Job().HasUnconfirmedDeathLocked()
}

// refuseCalls fails the team's calls, here and on the other members, since a job rank lives and
// will make none.
func (s *teamState) refuseCalls(absentRank int) {
	if s.refusal != nil {
		return
	}
	s.refusal = fmt.Errorf("%w: rank %d of the job has destroyed it, has called Close, or never had it", errs.ErrTeamBroken, absentRank)
	for rank := range s.team.NeighboursLocked() {
		s.send(rank, calls, &agreement.Message{Kind: absent, Number: uint64(absentRank)})
	}
	s.failCalls(s.refusal)
}
