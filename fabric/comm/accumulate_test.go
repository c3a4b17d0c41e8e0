package comm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// An addition adds 1 to a range of an array.
type addition struct{ off, count int }

// additions returns what one goroutine does to an array: mostly at its start, where they collide.
func additions(seed, length int) []addition {
	random := rand.New(rand.NewPCG(7, uint64(seed)))
	all := make([]addition, 24)
	for i := range all {
		all[i] = addition{random.IntN(8), []int{1, 1, 1, 3, 40, 150}[random.IntN(6)]}
	}
	all[0] = addition{0, length} // so that a native array has a long one before any atomic
	return all
}

// addAtOnce has several goroutines of every member add to member 0's array, with one for a
// single element, and checks the sums.
func addAtOnce[T comm.Number](t testing.TB, ctx context.Context, world *comm.Team, length int, one func(*comm.Window[T], int) error) {
	const goroutines = 3
	w, ones := windowOf[T](t, ctx, world, length), slices.Repeat([]T{1}, length)
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for _, a := range additions(world.Rank()*goroutines+g, length) {
				if a.count == 1 {
					assert.NoError(t, one(w, a.off))
				} else {
					assert.NoError(t, comm.Accumulate(ctx, w, ones[:a.count], 0, a.off, comm.AccumSum))
				}
			}
		})
	}
	wg.Wait()
	require.NoError(t, w.Fence(ctx))
	if world.Rank() == 0 {
		want := make([]T, length)
		for seed := range world.Size() * goroutines {
			for _, a := range additions(seed, length) {
				comm.Sum(want[a.off:][:a.count], ones)
			}
		}
		require.Equal(t, want, w.Local())
	}
	require.NoError(t, w.Free(ctx))
}

func TestLongAccumulatesAreAtomicAgainstWords(t *testing.T) {
	everyRouteAndProcess(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		addAtOnce(t, ctx, world, 160, func(w *comm.Window[int64], off int) error { return errorOf(comm.FetchAdd(ctx, w, 0, off, 1)) })
		addAtOnce(t, ctx, world, 9000, func(w *comm.Window[float64], off int) error {
			return comm.Accumulate(ctx, w, []float64{1}, 0, off, comm.AccumSum)
		})
		addAtOnce(t, ctx, world, 160, func(w *comm.Window[uint8], off int) error {
			return comm.Accumulate(ctx, w, []uint8{1}, 0, off, comm.AccumSum)
		})
	})
}

// Rank 1 maps rank 0's array and keeps its lock busy, while rank 0 serves rank 2's messages.
func TestAccessesByMessageWaitForAMappedAccumulate(t *testing.T) {
	const length, rounds = 1 << 15, 100
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w, ones := windowOf[int64](t, ctx, world, length), slices.Repeat([]int64{1}, length)
		for range rounds {
			switch world.Rank() {
			case 1:
				for range 3 {
					require.NoError(t, comm.Accumulate(ctx, w, ones, 0, 0, comm.AccumSum))
				}
			case 2:
				before, err := comm.FetchAdd(ctx, w, 0, 0, 1)
				require.NoError(t, errors.Join(err, comm.Accumulate(ctx, w, ones[:100], 0, 0, comm.AccumSum), w.Flush(ctx, 0)))
				after, err := comm.FetchAdd(ctx, w, 0, 0, 0)
				require.NoError(t, err)
				require.GreaterOrEqual(t, after, before+2)
			}
		}
		require.NoError(t, w.Fence(ctx))
		if world.Rank() == 0 {
			require.Equal(t, []int64{5 * rounds, 4 * rounds, 3 * rounds}, []int64{w.Local()[0], w.Local()[99], w.Local()[length-1]})
		}
	}, comm.WithHosts([]int{0, 0, 1}))
}

// The rank that dies is nearly always holding rank 0's lock as it does.
func TestDeathDuringAnAccumulate(t *testing.T) {
	outlive(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team, die func()) {
		ones := slices.Repeat([]int64{1}, 1<<13)
		w := windowOf[int64](t, ctx, world, len(ones)+2)
		if world.Rank() == 2 {
			go func() {
				for comm.Accumulate(ctx, w, ones, 0, 2, comm.AccumSum) == nil {
				}
			}()
		}
		die()
		_, err := comm.Recv[byte](ctx, world, nil, 2, 0)
		require.ErrorIs(t, err, comm.ErrPeerFailed)
		require.NoError(t, errors.Join(comm.Accumulate(ctx, w, ones, 0, 2, comm.AccumSum), w.Flush(ctx, 0)))
		old, err := comm.FetchAdd(ctx, w, 0, world.Rank(), 1)
		require.NoError(t, err)
		require.Zero(t, old)
		peer := 1 - world.Rank()
		_, _ = comm.Sendrecv[byte](ctx, world, nil, peer, 0, nil, peer, 0) // it ends either way once the peer is done
	})
}

func TestALongNativeAccumulateTakesAFewOperations(t *testing.T) {
	const length = 40_000 // two pieces
	a := newAdapter(t, "all")
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		w := windowOf[int64](t, ctx, world, length)
		if world.Rank() == 0 {
			require.NoError(t, comm.Accumulate(ctx, w, slices.Repeat([]int64{5}, length), 1, 0, comm.AccumSum))
			require.NoError(t, comm.Accumulate(ctx, w, []int64{2}, 1, length-1, comm.AccumOr))
		}
		require.NoError(t, w.Fence(ctx))
		if world.Rank() == 1 {
			require.Equal(t, append(slices.Repeat([]int64{5}, length-1), 7), w.Local())
		}
	}, a.option())
	require.Equal(t, 7+5, a.ops, "each locks, gets and puts its pieces, flushes and unlocks")
}
