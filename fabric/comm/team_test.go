package comm_test

import (
	"bytes"
	"context"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// requireMembers checks a team against the job ranks that it should have.
func requireMembers(t testing.TB, ctx context.Context, team *comm.Team, want []int) {
	t.Helper()
	world := team.Job().World()
	require.Equal(t, len(want), team.Size())
	require.Equal(t, world.Rank(), want[team.Rank()])
	listed := make([]int, len(want))
	for jobRank := range world.Size() {
		if rank, ok := team.RankOf(jobRank); ok {
			back, _ := team.JobRank(rank)
			require.Equal(t, jobRank, back)
			listed[rank] = jobRank
		}
	}
	require.Equal(t, want, listed)
	require.NoError(t, comm.Allgather(ctx, team, listed, []int{world.Rank()}))
	require.Equal(t, want, listed)
}

func TestRankTranslationOutOfRange(t *testing.T) {
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := firstRanks(t, ctx, world, 2)
		for _, rank := range []int{math.MinInt, comm.ProcNull, comm.AnySource, 2, 3, 1 << 32, math.MaxInt} {
			_, isMember := team.JobRank(rank)
			_, isInTeam := team.RankOf(rank)
			require.False(t, isMember || isInTeam, rank)
		}
		if team == nil {
			require.Equal(t, []any{comm.ProcNull, 0, "nil team"}, []any{team.Rank(), team.Size(), team.String()})
		} else {
			require.Same(t, world.Job(), team.Job())
		}
	})
}

func TestMessagesUseTheTeamsRanks(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := firstRanks(t, ctx, world, 3)
		decoy := comm.Isend(world, []int{-1}, (world.Rank()+2)%3, 0)
		got := []int{0}
		status, err := comm.Sendrecv(ctx, team, []int{team.Rank()}, (team.Rank()+1)%3, 0, got, comm.AnySource, 0)
		require.NoError(t, err)
		require.Equal(t, []int{(team.Rank() + 2) % 3, status.Source}, []int{got[0], got[0]})
		require.NoError(t, comm.WaitAll(ctx, decoy, comm.Irecv(world, got, comm.AnySource, 0)))
	})
}

func TestTeamsAreCountedAndLogged(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, errorOf(world.Split(ctx, comm.NoColor, 0)))
		require.NoError(t, errorOf(world.SplitHost(ctx)))
		require.NoError(t, errorOf(world.Create(ctx, []int{0})))
		require.NoError(t, firstRanks(t, ctx, world, 1).Destroy(ctx))
		require.NoError(t, dupOf(t, ctx, world).Release())
		s := world.Job().Stats()
		require.Equal(t, []int64{2, 1, 1, 2}, []int64{s.Splits, s.Creates, s.Dups, s.Destroys})
	}, comm.WithLogger(logger))
	require.Equal(t, 4, strings.Count(log.String(), `level=DEBUG msg="team made"`))
	require.Equal(t, 2, strings.Count(log.String(), `level=DEBUG msg="team destroyed"`))
	require.Contains(t, log.String(), `by=create team="team 0.2" parent=world size=1`)
}
