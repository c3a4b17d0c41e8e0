package comm_test

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/host"
)

func TestSplitOrdersByKeyThenRank(t *testing.T) {
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		rank, hosts := world.Rank(), make([]uint64, 5)
		require.NoError(t, comm.Allgather(ctx, world, hosts, []uint64{host.Digest(host.ID())}))
		team, err := world.Split(ctx, []int{math.MaxInt, math.MaxInt, comm.NoColor, math.MaxInt, 0}[rank],
			[]int{math.MaxInt, math.MinInt, 0, math.MinInt, 0}[rank])
		require.NoError(t, err)
		switch rank {
		case 2:
			require.Nil(t, team)
		case 4:
			requireMembers(t, ctx, team, []int{4})
		default:
			requireMembers(t, ctx, team, []int{1, 3, 0})
			requireMembers(t, ctx, dupOf(t, ctx, team), []int{1, 3, 0})
			onHost, err := team.SplitHost(ctx)
			require.NoError(t, err)
			requireMembers(t, ctx, onHost, slices.DeleteFunc([]int{1, 3, 0}, func(r int) bool { return hosts[r] != hosts[rank] }))
		}
	})
}

// eachPartition calls f with every way to arrange ranks 0 to n-1 into lists.
func eachPartition(n int, f func(lists [][]int)) {
	if n == 0 {
		f(nil)
		return
	}
	eachPartition(n-1, func(lists [][]int) {
		f(append(slices.Clone(lists), []int{n - 1}))
		for i, list := range lists {
			for at := range len(list) + 1 {
				grown := slices.Clone(lists)
				grown[i] = slices.Insert(slices.Clone(list), at, n-1)
				f(grown)
			}
		}
	})
}

func TestCreateMakesEveryPartition(t *testing.T) {
	runLocal(t, "loopback", 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		eachPartition(world.Size(), func(lists [][]int) {
			mine := lists[slices.IndexFunc(lists, func(list []int) bool { return slices.Contains(list, world.Rank()) })]
			team, err := world.Create(ctx, mine)
			require.NoError(t, err, lists)
			requireMembers(t, ctx, team, mine)
		})
	})
}

// A modelTeam is a team as every rank pictures it, member or not.
type modelTeam struct {
	members []int      // job ranks
	real    *comm.Team // nil on a rank that is no member
}

// divide has the members make teams in a random way, and returns those.
func (parent modelTeam) divide(t testing.TB, ctx context.Context, r *rand.Rand, me int) (children []modelTeam) {
	size, how := len(parent.members), r.IntN(4)
	colors, keys, lists := make([]int, size), make([]int, size), make([][]int, 2)
	for rank := range size {
		if how > 0 {
			colors[rank], keys[rank] = min(r.IntN(6), 2)-1, r.IntN(4)-2
		}
		if color := colors[rank]; color != comm.NoColor {
			lists[color] = append(lists[color], rank)
		}
	}
	var listed, jobRanks []int // this rank's team
	for _, list := range slices.DeleteFunc(lists, func(list []int) bool { return list == nil }) {
		slices.SortStableFunc(list, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
		var child modelTeam
		for _, rank := range list {
			child.members = append(child.members, parent.members[rank])
		}
		if children = append(children, child); slices.Contains(child.members, me) {
			listed, jobRanks = list, child.members
		}
	}
	if parent.real == nil {
		return children
	}

	var made *comm.Team
	var err error
	switch rank := parent.real.Rank(); how {
	case 0:
		made, err = parent.real.Dup(ctx)
	case 1:
		made, err = parent.real.Split(ctx, colors[rank], keys[rank])
	case 2:
		made, err = parent.real.Create(ctx, listed)
	case 3:
		made, err = parent.real.Create(ctx, jobRanks, comm.WithJobRanks())
	}
	require.NoError(t, err)
	require.Equal(t, listed == nil, made == nil)
	for i := range children {
		if slices.Contains(children[i].members, me) {
			children[i].real = made
		}
	}
	return children
}

func TestNestedTeamsAgreeWithModel(t *testing.T) {
	follow := func(seed uint64, steps int) body {
		return func(t testing.TB, ctx context.Context, world *comm.Team) {
			r := rand.New(rand.NewPCG(seed, 0))
			live := []modelTeam{{real: world}}
			for rank := range world.Size() {
				live[0].members = append(live[0].members, rank)
			}
			for range steps {
				i, action := r.IntN(len(live)), r.IntN(len(live)+8)
				chosen := live[i]
				if chosen.real != nil {
					requireMembers(t, ctx, chosen.real, chosen.members)
				}
				if i == 0 || action < 8 {
					live = append(live, chosen.divide(t, ctx, r, world.Rank())...)
					continue
				}
				switch live = slices.Delete(live, i, i+1); {
				case chosen.real == nil:
				case action%2 == 0:
					require.NoError(t, chosen.real.Destroy(ctx))
				default:
					require.NoError(t, chosen.real.Release())
				}
			}

			names := make(map[string]bool)
			for _, team := range live {
				first, _ := world.RankOf(team.members[0])
				name, err := comm.BcastValue(ctx, world, team.real.String(), first)
				require.NoError(t, err)
				require.False(t, names[name], "two teams are %s", name)
				if names[name] = true; team.real != nil {
					require.Equal(t, name, team.real.String())
				}
			}
		}
	}
	t.Run("seeds", func(t *testing.T) {
		for seed := range scaled(20) {
			runLocal(t, "loopback", 12-seed%9, follow(uint64(seed), 150))
		}
	})
	acrossProcesses(t, 5, follow(99, 100))
}

func TestGoroutinesMakeTeamsAtOnce(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var all sync.WaitGroup
		for g := range 6 {
			parent := dupOf(t, ctx, world)
			all.Go(func() {
				for round := range 10 {
					team, err := parent.Split(ctx, (parent.Rank()+round)/2%2, g*parent.Rank()%3)
					assert.NoError(t, err)
					sum, err := sumOverTeam(ctx, team, 100*g+round)
					assert.NoError(t, err)
					assert.Equal(t, 2*(100*g+round), sum)
					assert.NoError(t, team.Destroy(ctx))
				}
			})
		}
		all.Wait()
	})
}

func TestWithName(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		rank := world.Rank()
		named := func(want string) func(*comm.Team, error) {
			return func(team *comm.Team, err error) {
				require.NoError(t, err)
				require.Regexp(t, `^team \d+\.\d+`+want+`$`, team.String())
				require.ErrorContains(t, comm.Send[byte](ctx, team, nil, 9, 0), team.String())
				first, err := comm.BcastValue(ctx, team, team.String(), 0)
				require.NoError(t, err)
				require.Equal(t, first, team.String())
				require.NotContains(t, dupOf(t, ctx, team).String(), `"`)
			}
		}
		named(` "sea ice"`)(world.Dup(ctx, comm.WithName("sea ice")))
		named(` "a\\nb"`)(world.SplitHost(ctx, comm.WithName("a\nb")))
		named([]string{` "even"`, ``}[rank%2])(world.Split(ctx, rank%2, 0, comm.WithName([]string{"even", ""}[rank%2])))

		differing := comm.WithName([]string{"", "one", "two", ""}[rank])
		named(` "one"`)(world.Dup(ctx, differing))
		named(` "two"`)(world.Create(ctx, []int{3, 2, 1, 0}, differing))
	})
}
