package comm

// Every way of making a team is one allgather over the parent, of each member's
// entry. The members then sort out the teams for themselves.

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/internal/host"
)

// NoColor is the color of a member that joins no team in a [Team.Split].
const NoColor = -1

// A TeamOption configures a new team.
type TeamOption func(*teamConfig)

type teamConfig struct {
	scratch    int
	hasScratch bool
	jobRanks   bool
	list       []int // Create's members, as ranks of the parent
}

// WithScratch caps the workspace that the team keeps between collectives, as
// WEFT_SCRATCH_SIZE does. The default is [RecommendedScratch]. With 0 the team
// keeps none, and a tiny value is raised to the minimum. If members differ, the
// least holds. The cap never fails a collective: large ones go in pieces.
func WithScratch(bytes int) TeamOption {
	return func(c *teamConfig) { c.scratch, c.hasScratch = bytes, true }
}

// WithJobRanks says that the members given to [Team.Create] are job ranks.
func WithJobRanks() TeamOption {
	return func(c *teamConfig) { c.jobRanks = true }
}

func (p *plan) configure(opts []TeamOption) (c teamConfig) {
	for _, opt := range opts {
		if opt == nil {
			p.refuse(invalidf("a TeamOption is nil"))
		} else {
			opt(&c)
		}
	}
	if c.scratch < 0 {
		p.refuse(invalidf("a scratch size of %d bytes", c.scratch))
	}
	return c
}

// Split makes a team of the members that pass the same color, ordered by key and
// then by their rank in t. It is collective. A member that passes [NoColor]
// gets nil, and any other negative color gives [ErrInvalid].
//
// A rank can hold at least 16,000 teams. Past its fabric's limit every member
// gets [ErrExhausted], which breaks nothing.
func (t *Team) Split(ctx context.Context, color, key int, opts ...TeamOption) (*Team, error) {
	p := newPlan(kindSplit)
	if color < NoColor {
		p.refuse(invalidf("color %d is negative and not NoColor", color))
	}
	return t.makeTeam(ctx, &p, p.configure(opts), entry{color: color, key: key})
}

// SplitHost makes a team of the members on each host, in their order in t. It
// is collective.
func (t *Team) SplitHost(ctx context.Context, opts ...TeamOption) (*Team, error) {
	p, hash := newPlan(kindSplitHost), fnv.New64a()
	hash.Write([]byte(host.ID()))
	return t.makeTeam(ctx, &p, p.configure(opts), entry{color: int(hash.Sum64() >> 1)})
}

// Dup makes a team of the same members in the same order. It is collective.
func (t *Team) Dup(ctx context.Context, opts ...TeamOption) (*Team, error) {
	p := newPlan(kindDup)
	return t.makeTeam(ctx, &p, p.configure(opts), entry{})
}

// Create makes teams from lists of ranks of t. It is collective: each member
// passes the ordered list of the team that it joins, or nil to join none and get
// nil. So one call can make several disjoint teams. A list that lacks the
// caller or repeats a rank gives [ErrInvalid], and lists that disagree give
// [ErrMismatch].
func (t *Team) Create(ctx context.Context, members []int, opts ...TeamOption) (*Team, error) {
	p := newPlan(kindCreate)
	cfg := p.configure(opts)
	mine := entry{color: NoColor}
	if len(members) > 0 {
		var err error
		if cfg.list, err = t.ranksOf(members, cfg.jobRanks); err == nil {
			mine = entry{color: colorOf(cfg.list), key: slices.Index(cfg.list, t.rank), listed: int32(len(cfg.list))}
		}
		p.refuse(err)
	}
	return t.makeTeam(ctx, &p, cfg, mine)
}

// ranksOf checks a list of members, and returns their ranks in t.
func (t *Team) ranksOf(members []int, jobRanks bool) ([]int, error) {
	var ranks []int
	seen := make(map[int]bool, min(len(members), t.Size()))
	for _, given := range members {
		rank, ok := given, t.has(given)
		if jobRanks {
			rank, ok = t.RankOf(given)
		}
		switch {
		case !ok:
			return nil, invalidf("rank %d is not in the parent team", given)
		case seen[rank]:
			return nil, invalidf("rank %d is listed twice", given)
		}
		seen[rank], ranks = true, append(ranks, rank)
	}
	if !seen[t.rank] {
		return nil, invalidf("the members do not include the caller, rank %d", t.rank)
	}
	return ranks, nil
}

// colorOf returns a list's first rank, which tells disjoint lists apart, and above
// that a hash, which shows up those that disagree.
func colorOf(list []int) int {
	var hash uint64
	for _, rank := range list {
		hash = mix(hash, rank)
	}
	return int(hash>>(serialShift+1))<<serialShift | list[0]
}

// An entry is what a member of the parent says of the team that it joins.
type entry struct {
	color, key int
	id         teamID // the team's, should this member be its rank 0
	scratch    int    // negative for the default
	listed     int32  // the length of Create's list
	context    int32  // negative if the member has none left
}

func (t *Team) makeTeam(ctx context.Context, p *plan, cfg teamConfig, mine entry) (*Team, error) {
	var child *Team
	var exhausted error
	err := t.collective(ctx, p, func(x *exchange) {
		j := t.job
		if mine.scratch = j.settings.ScratchSize; cfg.hasScratch {
			mine.scratch = cfg.scratch
		}
		if mine.color != NoColor {
			j.contexts.serial++
			mine.id, mine.context = teamID(j.contexts.serial<<serialShift)|teamID(j.rank), -1
			if child = j.reserveTeam(); child != nil {
				mine.context = int32(child.context)
			}
		}
		entries := make([]entry, t.Size())
		x.member.Allgather(bytesOf(entries), bytesOfValue(&mine), algorithm.EqualBlocks(sizeOf[entry]()))
		if x.proceeds(checkContexts(entries, j.contexts.limit)) && p.kind == kindCreate {
			if err := checkLists(entries, t.rank, cfg.list); err != nil {
				x.abort(err)
			}
		}
		if rank := slices.IndexFunc(entries, func(e entry) bool { return e.context < 0 }); x.err == nil && rank >= 0 {
			exhausted = fmt.Errorf("%w: rank %d holds as many teams as it can", ErrExhausted, rank)
		}
		switch {
		case child == nil:
		case x.err != nil: // other members may have the team, and send to it
			child.remove(fateRetired)
		case exhausted != nil:
			child.remove(fateClean)
		default:
			child.origin = origin{t.id, t.collectives.turn}
			t.formChild(child, entries, p.kind)
		}
	})
	if err = cmp.Or(err, t.wrap(p.kind.String(), exhausted)); err != nil {
		return nil, err
	}
	return child, nil
}

// checkContexts makes sure that each member that joins a team names a context that a
// team can have, or says that it has none left.
func checkContexts(entries []entry, limit int) error {
	for rank, e := range entries {
		if e.color != NoColor && (e.context == serviceContext || int(e.context) >= limit) {
			return protocolErrorf("rank %d names context %d for its team", rank, e.context)
		}
	}
	return nil
}

// checkLists makes sure that everyone on a list passed that list. Of its own list
// a member can say who did not.
func checkLists(entries []entry, self int, list []int) error {
	for _, rank := range list {
		if e := entries[rank]; e.color != entries[self].color {
			return fmt.Errorf("%w: rank %d listed %d members, rank %d among them, which passed another list, of %d",
				ErrMismatch, self, len(list), rank, e.listed)
		}
	}
	passed := make(map[int]int32)
	for _, e := range entries {
		passed[e.color]++
	}
	for rank, e := range entries {
		if e.color != NoColor && passed[e.color] != e.listed {
			return fmt.Errorf("%w: rank %d listed %d members, of whom %d passed the same list",
				ErrMismatch, rank, e.listed, passed[e.color])
		}
	}
	return nil
}

func (t *Team) formChild(child *Team, entries []entry, how kind) {
	var ranks []int // in the parent
	for rank, e := range entries {
		if e.color == entries[t.rank].color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(entries[a].key, entries[b].key) })

	jobRanks, table := make([]int, len(ranks)), make([]uint16, len(ranks))
	contexts, scratch := memberContexts{all: child.context}, -1
	for i, rank := range ranks {
		e := entries[rank]
		jobRanks[i], table[i] = t.members.JobRank(rank), uint16(e.context)
		if table[i] != contexts.all {
			contexts.table = table
		}
		if e.scratch >= 0 && (scratch < 0 || e.scratch < scratch) {
			scratch = e.scratch
		}
	}
	if scratch < 0 {
		scratch = RecommendedScratch(len(ranks))
	}
	child.form(entries[ranks[0]].id, rankmap.New(jobRanks), contexts, scratch)
	t.job.note("team made", child)

	j := t.job
	switch how {
	case kindCreate:
		j.stats.Creates++
	case kindDup:
		j.stats.Dups++
	default:
		j.stats.Splits++
	}
	j.logger.Debug("team made", "by", how, "team", child, "parent", t, "size", child.Size(), "team_rank", child.rank)
}
