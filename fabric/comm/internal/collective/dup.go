package collective

// Dup is one allreduce, in which the members find whether all have reserved the same context. That
// is usual, since they have made and destroyed the same teams. Otherwise an allgather follows.
// A name, if there is one, is broadcast.

import (
	"context"
	"math"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// A dupSummary covers some of the members.
type dupSummary struct {
	id              core.TeamID // rank 0's, or zero if that is not among them
	options         Options
	exhausted       int32  // a rank that has no context left, or None
	namer           int32  // the lowest rank that has given a name, or noNamer
	lowest, highest uint16 // of their contexts
}

const noNamer = math.MaxInt32

func mergeDupSummaries(acc, in []dupSummary) {
	a, b := acc[0], in[0]
	acc[0] = dupSummary{
		id: a.id | b.id, options: a.options.with(b.options),
		exhausted: max(a.exhausted, b.exhausted), namer: min(a.namer, b.namer),
		lowest: min(a.lowest, b.lowest), highest: max(a.highest, b.highest),
	}
}

// DupTeam makes a team of a parent's members.
func DupTeam(ctx context.Context, parent *core.Team, p *Plan, choice Choice) (*core.Team, error) {
	return makeTeam(ctx, parent, p, func(x *Exchange) (*core.Team, error) { return x.dup(choice) })
}

func (x *Exchange) dup(choice Choice) (child *core.Team, exhausted error) {
	s := x.state
	child, mine := x.reserve(choice)
	all := dupSummary{options: mine.options(), exhausted: None, namer: noNamer, lowest: mine.context, highest: mine.context}
	if x.Member.Rank == 0 {
		all.id = mine.id
	}
	if child == nil {
		all.exhausted = int32(x.Member.Rank)
	}
	if mine.named() {
		all.namer = int32(x.Member.Rank)
	}
	allreduceInHostOrder(x, &all, mergeDupSummaries)

	var name []byte
	if !x.Failed() && s.team.Has(int(all.namer)) {
		name = x.bcastBytes([]byte(choice.Name), int(all.namer))
	}
	var contexts []uint16
	if !x.Failed() && all.exhausted == None && all.lowest != all.highest {
		contexts = AllgatherValue(x, mine.context)
	}
	for rank, context := range contexts {
		x.Abort(s.checkContext(rank, context))
	}
	child, exhausted = x.keepUnlessFailed(child, int(all.exhausted))
	if child != nil {
		child.SetName(string(name))
		x.form(child, all.id, s.team.Members(), contexts, s.placement, all.options)
	}
	return child, exhausted
}
