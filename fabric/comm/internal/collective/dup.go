package collective

// Dup is one allreduce, in which the members find whether all have reserved the same context. That
// is usual, since they have made and destroyed the same teams. Otherwise an allgather follows.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A dupSummary covers a run of ranks.
type dupSummary struct {
	id        core.TeamID // the first one's
	options   Options
	exhausted int    // the lowest rank that has no context left, or None
	context   uint16 // the first one's
	differ    bool   // not all have that context
}

func mergeDupSummaries(acc, in []dupSummary) {
	a, b := &acc[0], &in[0]
	a.options = a.options.with(b.options)
	a.differ = a.differ || b.differ || a.context != b.context
	if a.exhausted == None {
		a.exhausted = b.exhausted
	}
}

// DupTeam makes a team of a parent's members.
func DupTeam(ctx context.Context, parent *core.Team, p *Plan, options Options) (*core.Team, error) {
	return makeTeam(ctx, parent, p, func(x *Exchange) (*core.Team, error) { return x.dup(options) })
}

func (x *Exchange) dup(options Options) (child *core.Team, exhausted error) {
	s := x.state
	child, mine := x.reserve(Choice{Options: options})
	all := dupSummary{id: mine.id, options: mine.options(), exhausted: None, context: mine.context}
	if child == nil {
		all.exhausted = x.Member.Rank
	}
	allreduceValue(x, &all, mergeDupSummaries)

	var contexts []uint16
	if !x.Failed() && all.exhausted == None && all.differ {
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
