package stress

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// TestShrinkToOne kills every rank but one, in turn. Each team has had a window and shared memory
// by then. The victims are scattered, so that the last ranks have lost all their first neighbours.
func TestShrinkToOne(t *testing.T) {
	n := sized(6, 16, 64)
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			r := proctest.Try(t, n, proctest.Options{Tolerate: n - 1, Timeout: largeJobTime})
			require.Zero(t, r.Status, r)
			require.Contains(t, r.Stdout, "] PASS\n", r)
			t.Log(r.Stdout)
			return
		}
		job := join(t, fabric)
		team, err := job.World().Dup(t.Context())
		require.NoError(t, err)
		var costs []cost
		for team.Size() > 1 {
			team = loseOne(t, team, 37%team.Size())
			costs = append(costs, ownCost(t))
		}
		t.Logf("with %d ranks left: %v; with %d: %v; with 1: %v", n-1, costs[0], n/2, costs[n/2-1], costs[n-2])
		// A rank gains new neighbours, but loses one with each death. Half way it has at most n/2 of them.
		require.LessOrEqual(t, costs[n-2].descriptors, costs[0].descriptors)
		require.Less(t, costs[n-2].memory, costs[0].memory+512<<10)
		require.Len(t, job.World().Failed(), n-1)
		require.NoError(t, job.Close(t.Context()))
	})
}

// loseOne uses a team, has a member die, and returns the team of the rest.
func loseOne(t *testing.T, team *comm.Team, victim int) *comm.Team {
	ctx := t.Context()
	window, err := comm.NewWindow[byte](ctx, team, 1<<20)
	require.NoError(t, err)
	require.NoError(t, window.Put(ctx, make([]byte, 4096), (team.Rank()+1)%team.Size(), 0))
	for range 10 {
		require.NoError(t, comm.Barrier(ctx, team))
	}
	ok, err := team.Agree(ctx, true)
	require.NoError(t, err)
	if team.Rank() == victim {
		killed.die()
	}
	if ok {
		require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrPeerFailed)
	}
	team.Revoke()
	next, err := team.Shrink(ctx)
	require.NoError(t, err)
	require.Equal(t, team.Size()-1, next.Size())
	require.ErrorIs(t, window.Free(ctx), comm.ErrRevoked)
	require.NoError(t, team.Destroy(ctx))
	require.NoError(t, comm.Barrier(ctx, next))
	return next
}

// ownCost is the live heap, and all descriptors.
func ownCost(t *testing.T) cost {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&m)
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return cost{int(m.HeapAlloc), len(descriptors)}
}
