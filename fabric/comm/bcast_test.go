package comm_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func (x *trial) bcast(root int) {
	buf := motifOf(x.rank).vector(0, x.n)
	x.expect("bcast", comm.Bcast(x.ctx, x.team, buf, root), motifOf(root).vector(0, x.n), buf)
}

func TestBarrierWaitsForEveryMember(t *testing.T) {
	everywhere(t, 5, func(t testing.TB, ctx context.Context, world *comm.Team) {
		// Just before it calls, the late member matches a receive on each other.
		for late := range world.Size() {
			if world.Rank() == late {
				time.Sleep(3 * time.Millisecond)
				for to := range world.Size() {
					if to != late {
						require.NoError(t, comm.Send[byte](ctx, world, nil, to, 0, comm.Sync))
					}
				}
				require.NoError(t, comm.Barrier(ctx, world))
				continue
			}
			notice := comm.Irecv[byte](world, nil, late, 0)
			require.NoError(t, comm.Barrier(ctx, world))
			require.False(t, notice.Cancel(), "rank %d had not arrived", late)
		}
	})
}

func TestBcastValue(t *testing.T) {
	type config struct {
		Name  string
		Steps map[string][]int
	}
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for root, want := range []config{{"a", map[string][]int{"x": {1, 2}}}, {}, {Name: string(make([]byte, 1<<20))}} {
			mine := config{Name: "ignored"}
			if world.Rank() == root {
				mine = want
			}
			got, err := comm.BcastValue(ctx, world, mine, root)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}

		type partly struct{ Sent, kept int }
		got, err := comm.BcastValue(ctx, world, partly{1, 2}, 0)
		require.NoError(t, err)
		if world.Rank() == 0 {
			require.Equal(t, partly{1, 2}, got, "the root keeps its value")
		} else {
			require.Equal(t, partly{Sent: 1}, got)
		}

		team := dupOf(t, ctx, world)
		_, err = comm.BcastValue(ctx, team, func() {}, 1)
		requireRefusedOn(t, team, 1, comm.ErrType, err)
	})
}
