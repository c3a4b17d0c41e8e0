package collective

// Every way of making a team is one allgather over the parent, of each member's
// entry. The members then sort out the teams for themselves.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/internal/host"
)

// NoColor is the color of a member that joins no team.
const NoColor = -1

// A Choice says which new team a member joins.
type Choice struct {
	Color, Key int
	Scratch    int   // its cap on the team's scratch; negative for the job's setting
	List       []int // for Create: the team's members, as ranks of the parent
}

// ChooseList sets the color and key of a member that passes a list to Create. The color's
// low bits are the list's first rank, which tells disjoint lists apart. The rest is a hash,
// which shows up lists that disagree.
func (c *Choice) ChooseList(list []int, self int) {
	var hash uint64
	for _, rank := range list {
		hash = Mix(hash, rank)
	}
	c.Color = int(hash/(2*fabric.MaxRanks))*fabric.MaxRanks | list[0]
	c.Key, c.List = slices.Index(list, self), list
}

// An entry is what a member of the parent tells the others.
type entry struct {
	color, key int
	id         core.TeamID // the team's, should this member be its rank 0
	scratch    int         // negative for the default
	listed     int32       // the length of Create's list
	context    int32       // negative if the member has none left
}

// NewTeam makes teams from a parent, and returns the caller's, or nil if it joins none.
func NewTeam(ctx context.Context, parent *core.Team, p *Plan, choice Choice) (*core.Team, error) {
	var child *core.Team
	var exhausted error
	err := Run(ctx, parent, p, func(x *Exchange) { child, exhausted = x.newTeam(choice) })
	if err != nil {
		return nil, err
	}
	return child, parent.Wrap(p.Kind.String(), exhausted)
}

// newTeam is the body of NewTeam. Its error, unlike the collective's, breaks nothing.
func (x *Exchange) newTeam(choice Choice) (child *core.Team, exhausted error) {
	j := x.state.team.Job()
	mine := entry{color: choice.Color, key: choice.Key, scratch: choice.Scratch, listed: int32(len(choice.List))}
	if mine.scratch < 0 {
		mine.scratch = j.Settings().ScratchSize
	}
	if mine.color != NoColor {
		mine.id, mine.context = j.NewTeamIDLocked(), -1
		child = j.ReserveTeamLocked()
	}
	if child != nil {
		mine.context = int32(child.Context())
	}
	entries := AllgatherValue(x, mine)
	x.Abort(checkContexts(entries, j.ContextLimit()))
	if !x.Failed() && x.signature.Kind == Create {
		x.Abort(checkLists(entries, x.Member.Rank, choice.List))
	}
	if rank := slices.IndexFunc(entries, func(e entry) bool { return e.context < 0 }); rank >= 0 {
		exhausted = fmt.Errorf("%w: rank %d holds as many teams as it can", host.ErrExhausted, rank)
	}
	switch {
	case child == nil:
	case x.Failed(): // other members may have the team, and send to it
		child.RemoveLocked(core.ReuseNever)
	case exhausted != nil:
		child.RemoveLocked(core.ReuseNow)
	default:
		x.form(child, entries)
		return child, nil
	}
	return nil, exhausted
}

// checkContexts makes sure that each member that joins a team names a context that a
// team can have, or says that it has none left.
func checkContexts(entries []entry, limit int) error {
	for rank, e := range entries {
		if e.color != NoColor && (e.context == core.ControlContext || int(e.context) >= limit) {
			return errs.Protocolf("rank %d names context %d for its team", rank, e.context)
		}
	}
	return nil
}

// checkLists makes sure that every rank on a list passed that same list. For its own
// list, a member can name a rank that did not. For the others it can only count.
func checkLists(entries []entry, self int, list []int) error {
	for _, rank := range list {
		if e := entries[rank]; e.color != entries[self].color {
			return fmt.Errorf("%w: rank %d listed %d members, rank %d among them, which passed another list, of %d",
				errs.ErrMismatch, self, len(list), rank, e.listed)
		}
	}
	passed := make(map[int]int32)
	for _, e := range entries {
		passed[e.color]++
	}
	for rank, e := range entries {
		if e.color != NoColor && passed[e.color] != e.listed {
			return fmt.Errorf("%w: rank %d listed %d members, of whom %d passed the same list",
				errs.ErrMismatch, rank, e.listed, passed[e.color])
		}
	}
	return nil
}

// form opens the child, with the members that chose the caller's color.
func (x *Exchange) form(child *core.Team, entries []entry) {
	s, parent := x.state, x.state.team
	var ranks []int // in the parent
	for rank, e := range entries {
		if e.color == entries[parent.Rank()].color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(entries[a].key, entries[b].key) })

	jobRanks, contexts := make([]int, len(ranks)), make([]uint16, len(ranks))
	scratch := -1 // the least that any member asks for
	for i, rank := range ranks {
		e := entries[rank]
		jobRanks[i], contexts[i] = parent.JobRank(rank), uint16(e.context)
		if e.scratch >= 0 && (scratch < 0 || e.scratch < scratch) {
			scratch = e.scratch
		}
	}
	s.feature.attach(child, creation{parent.ID(), x.seq}, len(ranks), scratch)
	child.FormLocked(entries[ranks[0]].id, rankmap.New(jobRanks), contexts)
	child.MarkLocked("team made")

	switch x.signature.Kind {
	case Create:
		s.worker.Counters.Creates++
	case Dup:
		s.worker.Counters.Dups++
	default:
		s.worker.Counters.Splits++
	}
	parent.Job().Logger().Debug("team made", "by", x.signature.Kind, "team", child, "parent", parent,
		"size", child.Size(), "team_rank", child.Rank())
}
