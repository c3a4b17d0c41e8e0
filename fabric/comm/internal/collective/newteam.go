package collective

// Every way of making a team but Dup is one allgather over the parent, of each member's
// entry. The members then sort out the teams for themselves. If any has given a name, an
// allgatherv of the names follows.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/internal/host"
)

// NoColor is the color of a member that joins no team.
const NoColor = -1

// A Choice says which new team a member joins.
type Choice struct {
	Color, Key int
	List       []int // for Create: the team's members, as ranks of the parent
	Name       string
	Options
}

// Options are what a member asks of its new team.
type Options struct {
	// Scratch caps the workspace: 0 means to keep none between collectives, and a negative
	// number means no wish.
	Scratch  int
	AnyOrder bool
}

func (o Options) orSettings(j *core.Job) Options {
	if o.Scratch < 0 {
		o.Scratch = j.Settings().ScratchSize
	}
	o.AnyOrder = o.AnyOrder || j.Settings().AnyOrder
	return o
}

// with returns what two members get: the lesser scratch, and any order only if both ask.
func (o Options) with(other Options) Options {
	if o.Scratch < 0 || other.Scratch >= 0 && other.Scratch < o.Scratch {
		o.Scratch = other.Scratch
	}
	o.AnyOrder = o.AnyOrder && other.AnyOrder
	return o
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

// An entry is what a member of the parent tells the others, in 40 bytes.
type entry struct {
	color, key int
	id         core.TeamID // the team's, should this member be its rank 0
	scratch    int
	listed     int32 // the length of Create's list
	context    uint16
	exhausted  bool // the member has no context left
	wishes     wishes
}

// wishes has a bit for each option that a member has given.
type wishes uint8

const (
	wishesAnyOrder wishes = 1 << iota
	wishesName
)

func (e entry) options() Options { return Options{e.scratch, e.wishes&wishesAnyOrder != 0} }
func (e entry) named() bool      { return e.wishes&wishesName != 0 }

// NewTeam makes teams from a parent, and returns the caller's, or nil if it joins none.
func NewTeam(ctx context.Context, parent *core.Team, p *Plan, choice Choice) (*core.Team, error) {
	return makeTeam(ctx, parent, p, func(x *Exchange) (*core.Team, error) { return x.newTeam(choice) })
}

// makeTeam runs a collective whose body makes a team. The body's error, unlike the collective's,
// breaks nothing.
func makeTeam(ctx context.Context, parent *core.Team, p *Plan, body func(*Exchange) (*core.Team, error)) (*core.Team, error) {
	var child *core.Team
	var exhausted error
	err := Run(ctx, parent, p, func(x *Exchange) { child, exhausted = body(x) })
	if err != nil {
		return nil, err
	}
	return child, parent.Wrap(p.Kind.String(), exhausted)
}

func (x *Exchange) newTeam(choice Choice) (child *core.Team, exhausted error) {
	child, mine := x.reserve(choice)
	entries := AllgatherValue(x, mine)
	for rank, e := range entries {
		if e.color != NoColor && !e.exhausted {
			x.Abort(x.state.checkContext(rank, e.context))
		}
	}
	if !x.Failed() && x.signature.Kind == Create {
		x.Abort(checkLists(entries, x.Member.Rank, choice.List))
	}
	var names [][]byte
	if !x.Failed() && slices.ContainsFunc(entries, entry.named) {
		names = RunAllgatherv(x, []byte(choice.Name))
	}
	child, exhausted = x.keepUnlessFailed(child, slices.IndexFunc(entries, func(e entry) bool { return e.exhausted }))
	if child != nil {
		x.formFromEntries(child, entries, names)
	}
	return child, exhausted
}

// reserve returns this member's entry, and its team if it joins one and has a context left.
func (x *Exchange) reserve(choice Choice) (child *core.Team, mine entry) {
	j := x.state.team.Job()
	options := choice.orSettings(j)
	mine = entry{color: choice.Color, key: choice.Key, listed: int32(len(choice.List)), scratch: options.Scratch}
	if options.AnyOrder {
		mine.wishes |= wishesAnyOrder
	}
	if choice.Name != "" {
		mine.wishes |= wishesName
	}
	if mine.color != NoColor {
		mine.id, child = j.NewTeamIDLocked(), j.ReserveTeamLocked()
		mine.exhausted = child == nil
	}
	if child != nil {
		mine.context = child.Context()
	}
	return child, mine
}

// keepUnlessFailed returns the child, or frees it if the collective has failed or some rank has no
// context left.
func (x *Exchange) keepUnlessFailed(child *core.Team, exhaustedRank int) (_ *core.Team, exhausted error) {
	if exhaustedRank != None {
		exhausted = errNoContext(exhaustedRank)
	}
	switch {
	case child == nil:
	case x.Failed():
		child.GiveUpLocked(x.state.team)
	case exhausted != nil:
		child.FreeContextLocked(core.ReuseNow)
	default:
		return child, nil
	}
	return nil, exhausted
}

func errNoContext(rank int) error {
	return fmt.Errorf("%w: rank %d holds as many teams as it can", host.ErrExhausted, rank)
}

// checkContext makes sure that a member names a context that a team can have.
func (s *teamState) checkContext(rank int, context uint16) error {
	if context == core.ControlContext || int(context) >= s.team.Job().ContextLimit() {
		return errs.Protocolf("rank %d names context %d for its team", rank, context)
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

// formFromEntries opens the child, with the members that chose the caller's color. Names is
// nil if no member of the parent has given one.
func (x *Exchange) formFromEntries(child *core.Team, entries []entry, names [][]byte) {
	s, parent := x.state, x.state.team
	var ranks []int // in the parent
	for rank, e := range entries {
		if e.color == entries[parent.Rank()].color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(entries[a].key, entries[b].key) })

	if i := slices.IndexFunc(ranks, func(rank int) bool { return entries[rank].named() }); i >= 0 {
		child.SetName(string(names[ranks[i]]))
	}
	first := &entries[ranks[0]]
	jobRanks, contexts, options := make([]int, len(ranks)), make([]uint16, len(ranks)), first.options()
	for i, rank := range ranks {
		jobRanks[i], contexts[i], options = parent.JobRank(rank), entries[rank].context, options.with(entries[rank].options())
	}
	x.form(child, first.id, rankmap.New(jobRanks), contexts, s.placementOf(ranks), options)
}

// form opens the child. Contexts may be nil if every member has this one's.
func (x *Exchange) form(child *core.Team, id core.TeamID, members rankmap.Map, contexts []uint16, hosts *placement.Map, options Options) {
	s, parent := x.state, x.state.team
	s.feature.attach(child, creation{parent.ID(), x.seq}, members.Size(), hosts, options)
	child.FormLocked(id, members, contexts)

	switch x.signature.Kind {
	case Create:
		s.worker.Counters.Creates++
	case Dup:
		s.worker.Counters.Dups++
	default:
		s.worker.Counters.Splits++
	}
	s.logChild(child, x.signature.Kind.String())
}

// logChild follows the making of a team, by the call of this name.
func (s *teamState) logChild(child *core.Team, by string) {
	child.MarkLocked("team made")
	s.team.Job().Logger().Debug("team made", "by", by, "team", child, "parent", s.team, "size", child.Size(), "team_rank", child.Rank())
}
