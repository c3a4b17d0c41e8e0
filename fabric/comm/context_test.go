package comm_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/backend"
)

// wrapFabric runs the job's named fabric inside another.
func wrapFabric(wrap func(fabric.Fabric, fabric.Config) fabric.Fabric) comm.Option {
	return comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		chosen, err := backend.Choose(cfg.Name)
		if err != nil {
			return nil, err
		}
		f, err := chosen.Open(ctx, cfg)
		if err != nil {
			return nil, err
		}
		return wrap(f, cfg), nil
	})
}

type fewContexts struct {
	fabric.Fabric
	contexts int
}

func (f fewContexts) Info() fabric.Info {
	info := f.Fabric.Info()
	info.Contexts = f.contexts
	return info
}

// roomForTeams limits a rank to n teams besides the world.
func roomForTeams(n int) comm.Option {
	return wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return fewContexts{f, n + 2} })
}

func TestSixteenThousandLiveTeams(t *testing.T) {
	hold := func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, errorOf(world.Split(ctx, world.Rank()-1, 0))) // rank 0's ids are now one behind
		teams := make([]*comm.Team, scaled(16_000))
		for i := range teams {
			teams[i] = dupOf(t, ctx, world)
			if i%53 == 0 {
				comm.Isend(teams[i], []int{i}, 1-world.Rank(), 0)
			}
		}
		for i := (len(teams) - 1) / 53 * 53; i >= 0; i -= 53 {
			got := []int{-1}
			require.NoError(t, errorOf(comm.Recv(ctx, teams[i], got, comm.AnySource, comm.AnyTag)))
			require.Equal(t, i, got[0])
			requireWorking(t, ctx, teams[i])
		}
		for _, team := range teams[:fullOr(len(teams), 100)] {
			require.NoError(t, team.Destroy(ctx))
		}
	}
	if fullSize {
		everywhere(t, 2, hold)
	} else {
		runLocal(t, "loopback", 2, hold)
	}
}

func TestExhaustionReachesEveryMember(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// Rank r holds r teams of its own, so rank 2 runs out first.
		for i := range 2 {
			color := comm.NoColor
			if world.Rank() > i {
				color = world.Rank()
			}
			require.NoError(t, errorOf(world.Split(ctx, color, 0)))
		}
		first, second := dupOf(t, ctx, world), dupOf(t, ctx, world)
		for range 10 { // more than would fit, if a failure cost an id
			team, err := world.Split(ctx, world.Rank()-1, 0)
			require.ErrorIs(t, err, comm.ErrExhausted)
			require.ErrorContains(t, err, "rank 2")
			require.Nil(t, team)
		}
		if without := firstRanks(t, ctx, world, 2); without != nil {
			requireWorking(t, ctx, without)
		}

		require.NoError(t, first.Destroy(ctx))
		requireWorking(t, ctx, dupOf(t, ctx, second))
		require.ErrorIs(t, errorOf(world.Dup(ctx)), comm.ErrExhausted)
		require.NoError(t, second.Release())
		requireWorking(t, ctx, dupOf(t, ctx, world))
	}, roomForTeams(4))
}

func TestNoOldMessageReachesANewTeam(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		next, long := (world.Rank()+1)%3, make([]int, 1<<16)
		for round := range 20 {
			team, got := dupOf(t, ctx, world), []int{-1}
			_, err := comm.Sendrecv(ctx, team, []int{round}, next, 0, got, comm.AnySource, comm.AnyTag)
			require.NoError(t, err)
			require.Equal(t, round, got[0])
			require.NoError(t, team.Handle(round%2, func(context.Context, int, []byte) error { return nil }))
			require.NoError(t, team.Quiesce(ctx))

			require.NoError(t, team.Post(ctx, next, 1-round%2, nil))
			leftovers := []*comm.Request{comm.Isend(team, got, next, 1), comm.Isend(team, long, next, 2), comm.Isend(team, got, next, 3, comm.Buffered)}
			require.NoError(t, team.Destroy(ctx))
			require.NoError(t, comm.WaitAll(ctx, leftovers...))
		}
	}, roomForTeams(1))
}

func TestReleasedIDIsSweptBeforeReuse(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, peer := dupOf(t, ctx, world), 1-world.Rank()
		var overlooked []*comm.Request
		for _, n := range []int{1 << 20, 1, 1 << 20, 1} {
			overlooked = append(overlooked, comm.Isend(team, make([]byte, n), peer, len(overlooked)))
		}
		require.NoError(t, errorOf(comm.Probe(ctx, team, peer, 3)))
		require.NoError(t, team.Release())
		_, found, err := comm.Iprobe(dupOf(t, ctx, world), comm.AnySource, comm.AnyTag)
		require.NoError(t, err)
		require.False(t, found)
		require.NoError(t, comm.WaitAll(ctx, overlooked...))
	}, roomForTeams(1))
}

// Each team has the one id that there is, and leaves messages of every kind behind.
func TestBrokenAndRevokedTeamsGiveBackTheirIDs(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		next, long := (world.Rank()+1)%3, make([]int, 1<<16)
		for round := range 24 {
			team, got := dupOf(t, ctx, world), []int{-1}
			_, err := comm.Sendrecv(ctx, team, []int{round}, next, 0, got, (next+1)%3, comm.AnyTag)
			require.NoError(t, err)
			require.Equal(t, round, got[0])
			requireWorking(t, ctx, team)
			require.NoError(t, comm.Barrier(ctx, world))

			leftovers := []*comm.Request{comm.Isend(team, []int{-1}, next, 1), comm.Isend(team, long, next, 2)}
			switch {
			case world.Rank() != round%3:
				leftovers = append(leftovers, comm.Ibcast(team, make([]int, 1<<(round%17)), (round+1)%3))
			case round%2 == 0:
				team.Revoke()
			default:
				require.Error(t, comm.Barrier(spentContext(ctx), team))
			}
			require.NoError(t, team.Destroy(ctx))
			_ = comm.WaitAll(ctx, leftovers...) // which must only end
		}
	}, roomForTeams(1))
}

func TestRecoveriesLeaveMemoryFlat(t *testing.T) {
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		cycle := func(n int) int {
			for round := range n {
				window := windowOf[int](t, ctx, team, 1000)
				require.NoError(t, comm.Barrier(ctx, world))
				_ = comm.Send(ctx, team, make([]int, 100), (team.Rank()+1)%3, 0) // never received. A request would keep its team for as long as its slab.
				if team.Rank() == round%3 {
					team.Revoke()
				}
				require.ErrorIs(t, errorOf(team.Dup(ctx)), comm.ErrRevoked)
				next, err := team.Shrink(ctx)
				require.NoError(t, err)
				require.ErrorIs(t, window.Free(ctx), comm.ErrRevoked)
				require.NoError(t, team.Destroy(ctx))
				team = next
			}
			return heapInUse(t, ctx, world)
		}
		before := cycle(100)
		require.Less(t, cycle(fullOr(70_000, scaled(2000)))-before, runtimeGrowth)
	}, roomForTeams(8))
}

// runtimeGrowth bounds the threads and dead goroutines that Go keeps, which on a busy machine reach
// 50 KiB. A team that leaked would add several times as much, even with -short.
const runtimeGrowth = 128 << 10

// heapInUse is what the whole process holds, once every rank has come here.
func heapInUse(t testing.TB, ctx context.Context, world *comm.Team) int {
	var m runtime.MemStats
	require.NoError(t, comm.Barrier(ctx, world))
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&m)
	require.NoError(t, comm.Barrier(ctx, world))
	return int(m.HeapAlloc)
}

func TestDupDestroyCyclesLeaveMemoryFlat(t *testing.T) {
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		cycle := func(n int) int {
			for range n {
				team := dupOf(t, ctx, world)
				requireWorking(t, ctx, team)
				require.NoError(t, team.Destroy(ctx))
			}
			return heapInUse(t, ctx, world)
		}
		before := cycle(100)
		require.Less(t, cycle(fullOr(100_000, scaled(3000)))-before, runtimeGrowth)
	})
}
