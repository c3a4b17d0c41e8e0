package collective

// Dup is one allreduce, in which the members find whether all have reserved the same context. That
// is usual, since they have made and destroyed the same teams. Otherwise an allgather follows.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A dupSummary covers some of the members.
type dupSummary struct {
	id              core.TeamID // rank 0's, or zero if that is not among them
	options         Options
	exhausted       int    // a rank that has no context left, or None
	lowest, highest uint16 // of their contexts
}

func mergeDupSummaries(acc, in []dupSummary) {
	a, b := acc[0], in[0]
	acc[0] = dupSummary{a.id | b.id, a.options.with(b.options), max(a.exhausted, b.exhausted), min(a.lowest, b.lowest), max(a.highest, b.highest)}
}

// DupTeam makes a team of a parent's members.
func DupTeam(ctx context.Context, parent *core.Team, p *Plan, options Options) (*core.Team, error) {
	return makeTeam(ctx, parent, p, func(x *Exchange) (*core.Team, error) { return x.dup(options) })
}

func (x *Exchange) dup(options Options) (child *core.Team, exhausted error) {
	s := x.state
	child, mine := x.reserve(Choice{Options: options})
	all := dupSummary{options: mine.options(), exhausted: None, lowest: mine.context, highest: mine.context}
	if x.Member.Rank == 0 {
		all.id = mine.id
	}
	if child == nil {
		all.exhausted = x.Member.Rank
	}
	allreduceInHostOrder(x, &all, mergeDupSummaries)

	var contexts []uint16
	if !x.Failed() && all.exhausted == None && all.lowest != all.highest {
		contexts = AllgatherValue(x, mine.context)
	}
	for rank, context := range contexts {
		x.Abort(x.checkContext(rank, context))
	}
	child, exhausted = x.keepUnlessFailed(child, all.exhausted)
	if child != nil {
		x.form(child, all.id, s.team.Members(), contexts, s.placement, all.options)
	}
	return child, exhausted
}
