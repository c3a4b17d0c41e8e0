package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A Team is an ordered set of ranks, with a space of messages and collectives
// of its own. It is MPI's communicator.
type Team core.Team

func (t *Team) core() *core.Team { return (*core.Team)(t) }

// Rank returns the caller's rank in the team, from 0 to Size-1. For a nil team
// it returns [ProcNull].
func (t *Team) Rank() int { return t.core().Rank() }

// Size returns the number of members, which for a nil team is 0.
func (t *Team) Size() int { return t.core().Size() }

// Job returns the job that the team belongs to.
func (t *Team) Job() *Job { return (*Job)(t.core().Job()) }

// String returns a text such as "world" or "team 4.17", followed by any name given
// [WithName]. It is the same on every member, and no other team of the job has it.
func (t *Team) String() string { return t.core().String() }

// JobRank returns a member's rank in the job, or false if there is no such
// member.
func (t *Team) JobRank(rank int) (int, bool) {
	if !t.core().Has(rank) {
		return 0, false
	}
	return t.core().JobRank(rank), true
}

// RankOf returns the rank in the team of a rank of the job, or false if that is
// not a member.
func (t *Team) RankOf(jobRank int) (int, bool) { return t.core().RankOf(jobRank) }

// Destroy frees the team. It is collective, and works on a broken team too. It
// lets earlier collectives and posted handlers finish, discards unreceived
// messages as [Message.Discard] does, and fails unmatched receives with
// [ErrClosed], as it does any later call on the team. Teams made from this one
// live on.
//
// It gives [ErrInvalid] for the world and for a team with live windows, and
// then breaks nothing. If a member is dead, the team is freed without waiting
// and the error is a [*PeerError]. If one has called [Job.Close] instead, it is
// [ErrTeamBroken]. A team that is revoked gives neither error, and one that has
// been shrunk does not give the first.
func (t *Team) Destroy(ctx context.Context) error { return collective.Destroy(ctx, t.core()) }

// Release is [Team.Destroy] with no communication, for a team that the program
// knows to be quiet: every message has been received, and every post handled.
// Each member calls it in its own time, and none calls Destroy. It gives
// [ErrInvalid] for the world and for a team with live windows, and then breaks
// nothing.
func (t *Team) Release() error { return collective.Release(t.core()) }
