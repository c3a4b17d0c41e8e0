package comm_test

// Recovery under faults that a wrapper round the fabric injects: a death at any one send, and the
// loss of one connection.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
)

// A mortalFabric drops every send after so many, and then has its rank leave the job.
type mortalFabric struct {
	fabric.Fabric
	sendsLeft int
	die       context.CancelFunc
}

func (f *mortalFabric) Send(op *fabric.Op) bool {
	if f.sendsLeft--; f.sendsLeft >= 0 {
		return f.Fabric.Send(op)
	}
	f.die()
	return true
}

// sumUntilAgreed is the pattern of the manual. It returns the ranks that it has summed over.
func sumUntilAgreed(ctx context.Context, team *comm.Team) (ranks uint, err error) {
	for {
		own := []uint{1 << team.Job().World().Rank()}
		err := comm.Allreduce(ctx, team, own, own, comm.Or)
		if err != nil {
			team.Revoke()
		}
		ok, err := team.Agree(ctx, err == nil)
		if ok || err != nil {
			return own[0], err
		}
		next, err := team.Shrink(ctx)
		if err != nil {
			return 0, err
		}
		if !isWorld(team) {
			team.Revoke()
			err = team.Destroy(ctx)
		}
		if team = next; err != nil {
			return 0, err
		}
	}
}

func isWorld(team *comm.Team) bool { return team == team.Job().World() }

// Every survivor closes the job as soon as it has its result, so one that is late may find the others gone.
func TestSurvivorsAgreeWhicheverSendIsARanksLast(t *testing.T) {
	for seed := range fullOr(20_000, scaled(1000)) {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		size := 3 + rng.IntN(9)
		lifetimes, deaths := make([]context.Context, size), make([]context.CancelFunc, size)
		budgets := slices.Repeat([]int{1 << 30}, size)
		for range 3 {
			budgets[rng.IntN(1+rng.IntN(size))] = rng.IntN(1 + rng.IntN(120))
		}
		for rank := range size {
			lifetimes[rank], deaths[rank] = context.WithCancel(t.Context())
		}
		results := make([]uint, size)
		err := tryLocal(t, "loopback", size, func(_ context.Context, world *comm.Team) error {
			ctx := lifetimes[world.Rank()]
			ranks, err := sumUntilAgreed(ctx, world)
			_ = world.Job().Close(ctx) // a death may end it
			if ctx.Err() == nil {
				results[world.Rank()] = ranks
				return err
			}
			return nil
		}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
			return &mortalFabric{f, budgets[cfg.Rank], deaths[cfg.Rank]}
		}))
		require.NoError(t, err, "seed %d", seed)
		for rank, result := range results {
			if lifetimes[rank].Err() == nil {
				require.Equal(t, slices.Max(results), result, "seed %d", seed)
				require.NotZero(t, result&(1<<rank), "seed %d", seed)
			}
		}
	}
}

// A cutFabric reports one peer as failed once it is told to, and then sends it nothing.
type cutFabric struct {
	fabric.Fabric
	config   fabric.Config
	peer     int
	isCut    *atomic.Bool
	reported bool
}

func (f *cutFabric) Send(op *fabric.Op) bool {
	if op.Peer != f.peer || !f.isCut.Load() {
		return f.Fabric.Send(op)
	}
	op.Err = &fabric.PeerError{Rank: f.peer}
	return true
}

func (f *cutFabric) Progress() bool {
	worked := f.Fabric.Progress()
	if f.reported || !f.isCut.Load() {
		return worked
	}
	f.reported = true
	f.config.Failed(&fabric.PeerError{Rank: f.peer})
	return true
}

func TestViewsConvergeWhenTwoRanksLoseTheirConnection(t *testing.T) {
	t.Setenv("WEFT_LOG", "error") // a rank warns that it is left out
	const size = 10
	for _, ends := range [][]int{{0, 1}, {0, 8}, {8, 9}, {3, 5}, {2, 9}} {
		t.Run(fmt.Sprint(ends), func(t *testing.T) {
			var (
				isCut     atomic.Bool
				survivors [size][]int
				finished  sync.WaitGroup
			)
			finished.Add(size)
			runLocal(t, "loopback", size, func(t testing.TB, ctx context.Context, world *comm.Team) {
				defer finished.Wait() // so that no rank learns anything from another's end
				defer finished.Done()
				rank := world.Rank()
				requireAgreement(t, ctx, world, true, true)
				require.NoError(t, errorOf(comm.Gatherv(ctx, world, []int{0}, 0)))
				if rank == 0 {
					isCut.Store(true)
				}
				for slices.Contains(ends, rank) && len(world.Failed()) == 0 {
					computeFor(moment / 10)
				}
				next, err := world.Shrink(ctx)
				if err != nil {
					require.Contains(t, ends, rank)
					requireDeathOf(t, rank, err)
					requireDeathOf(t, rank, comm.Send(ctx, world, []int{0}, 4, 0))
					requireDeathOf(t, rank, errorOf(world.Agree(ctx, true)))
					return
				}
				requireAgreement(t, ctx, next, true, true)
				requireWorking(t, ctx, next)
				for other := range size {
					if _, kept := next.RankOf(other); kept {
						survivors[rank] = append(survivors[rank], other)
					} else {
						assert.Contains(t, world.Failed(), other)
						assert.True(t, errors.Is(errorOf(comm.Recv(ctx, world, []int{0}, other, 0)), comm.ErrPeerFailed))
					}
				}
			}, wrapFabric(func(f fabric.Fabric, cfg fabric.Config) fabric.Fabric {
				if i := slices.Index(ends, cfg.Rank); i >= 0 {
					return &cutFabric{Fabric: f, config: cfg, peer: ends[1-i], isCut: &isCut}
				}
				return f
			}))
			kept := survivors[4]
			require.Contains(t, []int{size - 1, size - 2}, len(kept))
			for rank := range size {
				if slices.Contains(kept, rank) {
					require.Equal(t, kept, survivors[rank])
				} else {
					require.Nil(t, survivors[rank])
				}
			}
		})
	}
}
