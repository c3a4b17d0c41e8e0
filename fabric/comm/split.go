package comm

import (
	"context"
	"math"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// NoColor is the color of a member that joins no team in a [Team.Split].
const NoColor = -1

// A TeamOption configures a new team.
type TeamOption func(*teamConfig)

type teamConfig struct {
	choice     collective.Choice
	hasScratch bool
	jobRanks   bool
}

// WithScratch caps the workspace that the team keeps between collectives, as
// WEFT_SCRATCH_SIZE does. The default is [RecommendedScratch]. With 0 the team
// keeps none, and a tiny value is raised to the minimum. If members differ, the
// least holds. The cap never fails a collective: large ones go in pieces.
func WithScratch(bytes int) TeamOption {
	return func(c *teamConfig) { c.choice.Scratch, c.hasScratch = bytes, true }
}

// RecommendedScratch returns the default cap on a team's collective workspace:
// 0 for no members, the minimum of 16 KiB for one, and otherwise 1 MiB for each
// doubling of the size. A team takes only as much of it as its collectives
// have needed.
func RecommendedScratch(teamSize int) int { return collective.RecommendedScratch(teamSize) }

// WithAnyOrder lets the team's reductions combine the members of each host first, whatever their
// ranks, as WEFT_ANY_ORDER=1 does for every team. A vector then crosses the network once for each
// host. It holds only if every member passes it.
//
// An [Op] must then be commutative, and floating-point bits may depend on the placement. They are
// still the same on every member, and in every run with that placement.
func WithAnyOrder() TeamOption {
	return func(c *teamConfig) { c.choice.AnyOrder = true }
}

// WithName gives the team a name, which [Team.String] shows after its number, and
// so errors, reports and traces do too. If members differ, the lowest-ranked one
// that gives a name decides. Teams made from this one do not inherit it.
func WithName(name string) TeamOption {
	return func(c *teamConfig) { c.choice.Name = name }
}

// WithJobRanks says that the members given to [Team.Create] are job ranks.
func WithJobRanks() TeamOption {
	return func(c *teamConfig) { c.jobRanks = true }
}

// Split makes a team of the members that pass the same color, ordered by key and
// then by their rank in t. It is collective. A member that passes [NoColor]
// gets nil, and any other negative color gives [ErrInvalid].
//
// A rank can hold at least 16,000 teams. Past its fabric's limit every member
// gets [ErrExhausted], which breaks nothing.
func (t *Team) Split(ctx context.Context, color, key int, opts ...TeamOption) (*Team, error) {
	p := newPlan(collective.Split)
	if color < NoColor {
		p.refuse(errs.Invalidf("color %d is negative and not NoColor", color))
	}
	return t.newTeam(ctx, &p, p.configure(color, key, opts))
}

// SplitHost makes a team of the members on each host, in their order in t. It
// is collective.
func (t *Team) SplitHost(ctx context.Context, opts ...TeamOption) (*Team, error) {
	p, color := newPlan(collective.SplitHost), 0
	if j := t.core().Job(); j != nil {
		color = int(j.Host() & math.MaxInt)
	}
	return t.newTeam(ctx, &p, p.configure(color, 0, opts))
}

// Dup makes a team of the same members in the same order. It is collective.
func (t *Team) Dup(ctx context.Context, opts ...TeamOption) (*Team, error) {
	p := newPlan(collective.Dup)
	c := p.configure(0, 0, opts)
	child, err := collective.DupTeam(ctx, t.core(), &p.Plan, c.choice)
	return (*Team)(child), err
}

// Create makes teams from lists of ranks of t. It is collective: each member
// passes the ordered list of the team that it joins, or nil to join none and get
// nil. So one call can make several disjoint teams. A list that lacks the
// caller or repeats a rank gives [ErrInvalid], and lists that disagree give
// [ErrMismatch].
func (t *Team) Create(ctx context.Context, members []int, opts ...TeamOption) (*Team, error) {
	p := newPlan(collective.Create)
	c := p.configure(NoColor, 0, opts)
	if len(members) > 0 {
		list, err := t.ranksOf(members, c.jobRanks)
		p.refuse(err)
		if err == nil {
			c.choice.ChooseList(list, t.Rank())
		}
	}
	return t.newTeam(ctx, &p, c)
}

// configure checks and applies a new team's options.
func (p *plan) configure(color, key int, opts []TeamOption) *teamConfig {
	c := &teamConfig{choice: collective.Choice{Color: color, Key: key, Options: collective.Options{Scratch: -1}}}
	for _, opt := range opts {
		if opt == nil {
			p.refuse(errs.Invalidf("a TeamOption is nil"))
		} else {
			opt(c)
		}
	}
	if c.hasScratch && c.choice.Scratch < 0 {
		p.refuse(errs.Invalidf("a scratch size of %d bytes", c.choice.Scratch))
	}
	return c
}

// ranksOf checks a list of members, and returns their ranks in t.
func (t *Team) ranksOf(members []int, jobRanks bool) ([]int, error) {
	var ranks []int
	seen := make(map[int]bool, min(len(members), t.Size()))
	for _, given := range members {
		rank, ok := given, t.core().Has(given)
		if jobRanks {
			rank, ok = t.RankOf(given)
		}
		switch {
		case !ok:
			return nil, errs.Invalidf("rank %d is not in the parent team", given)
		case seen[rank]:
			return nil, errs.Invalidf("rank %d is listed twice", given)
		}
		seen[rank] = true
		ranks = append(ranks, rank)
	}
	if !seen[t.Rank()] {
		return nil, errs.Invalidf("the members do not include the caller, rank %d", t.Rank())
	}
	return ranks, nil
}

func (t *Team) newTeam(ctx context.Context, p *plan, c *teamConfig) (*Team, error) {
	child, err := collective.NewTeam(ctx, t.core(), &p.Plan, c.choice)
	return (*Team)(child), err
}
