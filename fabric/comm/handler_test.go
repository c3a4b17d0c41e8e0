package comm_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestHandlersRunWhileBothSidesCompute(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var asked, answered atomic.Bool
		require.NoError(t, world.Handle(0, func(ctx context.Context, src int, payload []byte) error {
			defer asked.Store(true)
			return world.Post(ctx, src, 1, payload[:1])
		}))
		require.NoError(t, world.Handle(1, func(context.Context, int, []byte) error {
			answered.Store(true)
			return nil
		}))
		require.NoError(t, world.Post(ctx, 1-world.Rank(), 0, make([]byte, 1+world.Rank()<<20)))
		busyUntil(func() bool { return asked.Load() && answered.Load() })
	})
}

func TestPostWaitsForItsHandle(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		other := dupOf(t, ctx, world)
		var got []string
		record := func(_ context.Context, _ int, payload []byte) error {
			got = append(got, string(payload))
			return nil
		}
		require.NoError(t, errors.Join(world.Handle(1, ignorePost), world.Handle(1, record), other.Handle(9, record)))
		if world.Rank() == 0 {
			require.NoError(t, errors.Join(world.Post(ctx, 1, 9, []byte("early")), world.Post(ctx, 1, 1, []byte("behind"))))
			for range 3 {
				require.NoError(t, world.Quiesce(ctx))
			}
			return
		}
		for range 2 {
			err := world.Quiesce(ctx)
			require.ErrorIs(t, err, comm.ErrInvalid)
			require.ErrorContains(t, err, "rank 0 has posted to id 9")
		}
		require.Empty(t, got)
		require.NoError(t, world.Handle(9, record))
		require.NoError(t, world.Quiesce(ctx))
		require.Equal(t, []string{"early", "behind"}, got)
	})
}

func TestPostToATeamThatIsStillForming(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for range 20 {
			team, handled := dupOf(t, ctx, world), 0
			for dst := range 3 {
				require.NoError(t, team.Post(ctx, dst, 0, make([]byte, 5000*(dst%2))))
			}
			require.NoError(t, team.Handle(0, func(context.Context, int, []byte) error { handled++; return nil }))
			require.NoError(t, team.Destroy(ctx))
			require.Equal(t, 3, handled)
		}
	})
}

func TestWhatAHandlerMayCall(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		other, spare := dupOf(t, ctx, world), dupOf(t, ctx, world)
		w := windowOf[int](t, ctx, world, 1)
		require.NoError(t, world.Handle(0, func(ctx context.Context, src int, _ []byte) error {
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			assert.ErrorIs(t, comm.Barrier(derived, other), comm.ErrInvalid)
			assert.ErrorIs(t, spare.Destroy(ctx), comm.ErrInvalid)
			assert.ErrorIs(t, world.Job().Close(ctx), comm.ErrInvalid)
			v := []int{0}
			return errors.Join(
				errorOf(comm.Recv(ctx, world, v, src, 0)), errorOf(comm.FetchAdd(ctx, w, src, 0, v[0])), world.Handle(1, ignorePost))
		}))
		require.NoError(t, world.Post(ctx, 1-world.Rank(), 0, nil))
		require.NoError(t, comm.Send(ctx, world, []int{7}, 1-world.Rank(), 0, comm.Sync))
		require.NoError(t, world.Quiesce(ctx))
		require.Equal(t, 7, w.Local()[0])
		requireBroken(t, ctx, other) // like any refused collective
		requireWorking(t, ctx, spare)
	})
}

func TestCloseRunsPostedHandlers(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		teams, next, handled := []*comm.Team{world, dupOf(t, ctx, world)}, (world.Rank()+1)%3, [2]int{}
		for i, team := range teams {
			require.NoError(t, team.Handle(0, func(ctx context.Context, _ int, hops []byte) error {
				if handled[i]++; len(hops) == 0 {
					return nil
				}
				return teams[1-i].Post(ctx, next, 0, hops[1:])
			}))
		}
		require.NoError(t, world.Post(ctx, next, 0, make([]byte, 29)))
		require.NoError(t, world.Job().Close(ctx))
		require.Equal(t, [2]int{15, 15}, handled)
	})
}

func TestCloseWarnsOfWhatNoQuiesceReported(t *testing.T) {
	var log bytes.Buffer
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 0 {
			require.NoError(t, world.Handle(1, func(context.Context, int, []byte) error { return errors.New("no such key") }))
			return
		}
		for range 4 { // more than may be unhandled
			require.NoError(t, world.Post(ctx, 0, 9, make([]byte, 1<<20)))
		}
		require.NoError(t, world.Post(ctx, 0, 1, nil))
	}, comm.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	require.Contains(t, log.String(), "rank 1 has posted to id 9")
	require.Contains(t, log.String(), "no such key")
}

func TestHandlerThatDoesNotReturnFailsLocal(t *testing.T) {
	for want, end := range map[string]func(){"rank 1: panic: lost": func() { panic("lost") }, "Goexit": runtime.Goexit} {
		err := tryLocal(t, "loopback", 2, func(ctx context.Context, world *comm.Team) error {
			return errors.Join(
				world.Handle(0, func(context.Context, int, []byte) error { end(); return nil }),
				world.Post(ctx, 1, 0, nil), world.Quiesce(ctx))
		})
		require.ErrorContains(t, err, want)
	}
}
