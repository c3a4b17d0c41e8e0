package comm_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func ignorePost(context.Context, int, []byte) error { return nil }

func TestPostsArriveInOrderOneAtATime(t *testing.T) {
	sizes := []int{0, 1, 2016, 2017, 8, 300_000, 0, 70_000, 3, 2<<20 + 1, 5}
	payload := func(src, i int) []byte { return bytes.Repeat([]byte{byte(40*src + i)}, sizes[i%len(sizes)]) }
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team, count := firstRanks(t, ctx, world, 3), 2*len(sizes)
		var running atomic.Int32
		next := make([]int, 3) // has no lock
		for _, id := range []int{0, comm.MaxTag} {
			require.NoError(t, team.Handle(id, func(_ context.Context, src int, got []byte) error {
				assert.EqualValues(t, 1, running.Add(1))
				defer running.Add(-1)
				assert.Equal(t, next[src]%2*comm.MaxTag, id)
				assert.True(t, bytes.Equal(payload(src, next[src]), got), "post %d from rank %d", next[src], src)
				next[src]++
				return nil
			}))
		}
		for i := range count {
			for dst := range 3 {
				data := payload(team.Rank(), i)
				require.NoError(t, team.Post(ctx, dst, i%2*comm.MaxTag, data))
				clear(data) // it has been copied
			}
		}
		require.NoError(t, team.Quiesce(ctx))
		require.Equal(t, []int{count, count, count}, next)
	})
}

func TestPostRefusals(t *testing.T) {
	runLocal(t, "loopback", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, err := range []error{
			world.Post(ctx, 2, 0, nil), world.Post(ctx, comm.AnySource, 0, nil), world.Post(ctx, 0, -1, nil),
			world.Post(ctx, 0, comm.MaxTag+1, nil),
			world.Handle(-1, ignorePost), world.Handle(comm.MaxTag+1, ignorePost), world.Handle(0, nil),
		} {
			require.ErrorIs(t, err, comm.ErrInvalid)
		}
		require.EqualError(t, world.Post(spentContext(ctx), 1, 4, nil), "post on world to rank 1, handler 4: context canceled")
		require.NoError(t, world.Post(ctx, comm.ProcNull, 0, nil))
		require.NoError(t, world.Quiesce(ctx)) // none was made, or it would have no handler
	})
}

func TestPostWaitsUnderBackPressure(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		release, handled, posted := make(chan struct{}), 0, 0
		require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error {
			<-release
			handled++
			return nil
		}))
		payload := make([]byte, 1000)
		for world.Rank() == 1 {
			if err := world.Post(endsOnceWaitedFor(ctx), 0, 0, payload); err != nil {
				require.ErrorIs(t, err, context.Canceled)
				require.InDelta(t, 1<<20, posted*len(payload), 1<<18)
				break
			}
			posted++
			require.Less(t, posted, 2000)
		}
		total, err := sumOverTeam(ctx, world, posted) // which the posts do not hold up
		close(release)
		require.NoError(t, err)
		for range 2000 * world.Rank() {
			require.NoError(t, world.Post(ctx, 0, 0, payload))
		}
		if require.NoError(t, world.Quiesce(ctx)); world.Rank() == 0 {
			require.Equal(t, total+2000, handled)
		}
	})
}

func TestHandlersThatAllReplyFinish(t *testing.T) {
	const size, hops = 4, 3
	everywhere(t, size, func(t testing.TB, ctx context.Context, world *comm.Team) {
		handled := 0
		for hop := range hops {
			require.NoError(t, world.Handle(hop, func(ctx context.Context, src int, payload []byte) error {
				if handled++; hop == hops-1 {
					return nil
				}
				return errors.Join(world.Post(ctx, src, hop+1, payload), world.Post(ctx, (src+1)%size, hop+1, payload[:8]))
			}))
		}
		payload, each := make([]byte, 32<<10), fullOr(1000, 70) // twice what may be unhandled
		for i := range each * size {
			require.NoError(t, world.Post(ctx, i%size, 0, payload))
		}
		require.NoError(t, world.Quiesce(ctx))
		require.Equal(t, each*size*(1<<hops-1), handled)
	})
}

func TestQuiesceWaitsForChains(t *testing.T) {
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var handled [20]int
		require.NoError(t, world.Handle(0, func(ctx context.Context, _ int, p []byte) error {
			if handled[p[0]]++; len(p) == 1 {
				return nil
			}
			return world.Post(ctx, (world.Rank()+len(p))%5, 0, p[:len(p)-1])
		}))
		for round := range handled {
			if world.Rank() == round%5 && round > 0 {
				require.NoError(t, world.Post(ctx, 0, 0, bytes.Repeat([]byte{byte(round)}, round)))
			}
			require.NoError(t, world.Quiesce(ctx))
			total, err := sumOverTeam(ctx, world, handled[round])
			require.NoError(t, err)
			require.Equal(t, round, total)
		}
	})
}

// A faster rank's next post may be handled before Quiesce returns, but its error
// belongs to the next one.
func TestQuiesceReturnsItsOwnRoundsError(t *testing.T) {
	errOdd := errors.New("odd")
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, world.Handle(4, func(context.Context, int, []byte) error { return errOdd }))
		for round := range scaled(200) {
			if round%2 == 1 && world.Rank() != 1 {
				require.NoError(t, world.Post(ctx, 1, 4, nil))
			}
			if err := world.Quiesce(ctx); round%2 == 1 && world.Rank() == 1 {
				require.ErrorIs(t, err, errOdd)
				require.ErrorContains(t, err, "quiesce on world: handler 4, for a post from rank")
			} else {
				require.NoError(t, err)
			}
		}
	})
}

func TestDeathDuringPostAndQuiesce(t *testing.T) {
	outlive(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team, die func()) {
		die()
		if world.Rank() == 0 {
			var err error
			for err == nil { // rank 2 has no handler, so this soon waits
				err = world.Post(ctx, 2, 0, make([]byte, 100_000))
			}
			require.ErrorIs(t, err, comm.ErrPeerFailed)
		}
		err := world.Quiesce(ctx)
		require.True(t, errors.Is(err, comm.ErrPeerFailed) || errors.Is(err, comm.ErrTeamBroken), err)
	})
}
