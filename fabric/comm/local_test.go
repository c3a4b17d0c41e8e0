package comm_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestLocalReportsAFailedBody(t *testing.T) {
	failure := errors.New("100% wrong")
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		for _, c := range []struct {
			fail func(*comm.Team) error
			is   error
			says string
		}{
			{func(*comm.Team) error { return failure }, failure, "100% wrong"},
			{func(*comm.Team) error { panic(failure) }, failure, "panic: 100% wrong"},
			{explode, nil, "comm_test.explode"},
			{func(*comm.Team) error { runtime.Goexit(); return nil }, nil, "Goexit"},
			{abortWith(7), nil, "status 7"},
			{abortWith(0), nil, "status 1"},
			{func(world *comm.Team) error {
				defer world.Job().Close(t.Context()) //nolint:errcheck // as programs write it
				return explode(world)
			}, nil, "out of cheese"},
		} {
			var results [3]error
			err := tryLocal(t, fabric, 3, func(ctx context.Context, world *comm.Team) error {
				results[world.Rank()] = failOnRankOne(c.fail)(ctx, world)
				return results[world.Rank()]
			})
			require.ErrorContains(t, err, c.says)
			require.Regexp(t, "^rank 1: ", err.Error())
			if c.is != nil {
				require.ErrorIs(t, err, c.is)
			}
			require.ErrorIs(t, results[0], context.Canceled)
			require.ErrorIs(t, results[2], context.Canceled)
		}
	})
}

func TestLocalFailsWhileOthersAreClosing(t *testing.T) {
	failure := errors.New("late")
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		err := tryLocal(t, fabric, 4, func(ctx context.Context, world *comm.Team) error {
			comm.Isend(world, make([]byte, largeSize), 3-world.Rank(), 0)
			switch world.Rank() {
			case 0:
				return world.Job().Close(ctx)
			case 2:
				time.Sleep(moment)
				return failure
			}
			return nil
		})
		require.ErrorIs(t, err, failure)
	})
}

func TestLocalFreesARankThatIgnoresItsContext(t *testing.T) {
	failure := errors.New("early")
	var result error
	err := tryLocal(t, fabrics()[0], 2, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() == 1 {
			return cmp.Or(secondResult(comm.Recv[byte](ctx, world, nil, 0, cueTag)), failure)
		}
		comm.Isend[byte](world, nil, 1, cueTag)
		_, result = comm.Recv[byte](context.WithoutCancel(ctx), world, nil, 1, 0)
		return result
	})
	require.ErrorIs(t, err, failure)
	requireDeathOf(t, 1, result)
}

func TestLocalEndsWithItsContext(t *testing.T) {
	type key struct{}
	defer watch(t)()
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "value"))
	defer cancel()
	err := comm.Local(ctx, 3, func(ctx context.Context, world *comm.Team) error {
		assert.Equal(t, "value", ctx.Value(key{}))
		if world.Rank() == 0 {
			cancel()
			return nil
		}
		return waitForever(ctx, world)
	})
	require.ErrorIs(t, err, context.Canceled)
}

func TestLocalRefuses(t *testing.T) {
	ctx := t.Context()
	never := func(context.Context, *comm.Team) error { return errors.New("it ran") }
	for _, n := range []int{0, -1, math.MaxInt} {
		require.ErrorIs(t, comm.Local(ctx, n, never), comm.ErrInvalid)
	}
	require.ErrorIs(t, comm.Local(ctx, 1, nil), comm.ErrInvalid)
	require.ErrorIs(t, comm.Local(endedContext(ctx), 2, never), context.Canceled)
}

// Under -race, this fails unless each send happens before its receive.
func TestLoopbackOrdersMemory(t *testing.T) {
	const ranks, laps = 4, 25
	token := 0
	runLocal(t, "loopback", ranks, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for lap := range laps {
			buf := make([]byte, []int{0, 8, 10 << 10, largeSize}[lap%4])
			if lap > 0 || world.Rank() > 0 {
				require.NoError(t, thirdResult(comm.RecvNew[byte](ctx, world, comm.AnySource, 0)))
			}
			if token++; token < ranks*laps {
				require.NoError(t, comm.Send(ctx, world, buf, (world.Rank()+1)%ranks, 0))
			}
		}
	})
	require.Equal(t, ranks*laps, token)
}

func TestLocalJobsRunSideBySide(t *testing.T) {
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		var jobs sync.WaitGroup
		for id := range 3 {
			jobs.Go(func() {
				assert.NoError(t, tryLocal(t, fabric, 12, func(ctx context.Context, world *comm.Team) error {
					got := []int{-1}
					_, err := comm.Sendrecv(ctx, world, []int{id}, (world.Rank()+5)%12, 0, got, comm.AnySource, 0)
					assert.Equal(t, id, got[0])
					return err
				}))
			})
		}
		jobs.Wait()
	})
}

func TestAThousandLocalRanks(t *testing.T) {
	runLocal(t, "loopback", scaled(1000), func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() > 0 {
			cue(t, ctx, world, 0)
			return
		}
		for range world.Size() - 1 {
			awaitCue(t, ctx, world, comm.AnySource)
		}
	})
}

// Local must not ask for SIGQUIT there, since package signal cannot work inside a bubble.
func TestLocalInASynctestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, comm.Local(t.Context(), 2, comm.Barrier))
	})
}
