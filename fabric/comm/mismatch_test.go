package comm_test

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A disagreement is a call in which the last rank is odd.
type disagreement struct {
	call func(ctx context.Context, team *comm.Team, odd int) error
	text string // in some member's error
}

// tryDisagreements needs every member to fail, in the call or the barrier after.
func tryDisagreements(checked bool, cases []disagreement) body {
	return func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, c := range cases {
			team := dupOf(t, ctx, world)
			err := c.call(ctx, team, (team.Rank()+1)/team.Size())
			if err == nil && !checked {
				err = comm.Barrier(ctx, team)
			}
			require.True(t, errors.Is(err, comm.ErrMismatch) || errors.Is(err, comm.ErrTeamBroken), "%s: %v", c.text, err)
			require.ErrorIs(t, comm.Barrier(ctx, team), comm.ErrTeamBroken)
			require.NoError(t, team.Destroy(ctx))

			var text []byte
			if errors.Is(err, comm.ErrMismatch) {
				text = []byte(err.Error())
			}
			texts, err := comm.Allgatherv(ctx, world, text)
			require.NoError(t, err)
			require.Regexp(t, c.text, string(texts[0])+string(texts[1])+string(texts[2]))
		}
	}
}

func barrierOrAllreduce(ctx context.Context, team *comm.Team, odd int) error {
	if odd == 1 {
		return comm.Barrier(ctx, team)
	}
	return errorOf(sumOverTeam(ctx, team, 0))
}

func exchangeOfOtherSize(ctx context.Context, team *comm.Team, odd int) error {
	if odd == 1 {
		return errorOf(comm.Exchange[int32](ctx, team, nil))
	}
	return errorOf(comm.Exchange[int64](ctx, team, nil))
}

func TestCheckedMismatch(t *testing.T) {
	check := tryDisagreements(true, []disagreement{
		{barrierOrAllreduce, "rank 0 called allreduce of 8 bytes, but rank 2 called barrier"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return comm.Bcast(ctx, team, make([]byte, 4), 2*odd)
		}, "rank 0 called bcast of 4 bytes with root 0, but rank 2 called bcast of 4 bytes with root 2"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			v := make([]int64, odd<<17)
			return comm.WaitAll(ctx, comm.Iallreduce(team, v, v, comm.Sum))
		}, "rank 0 called allreduce of 0 bytes, but rank 2 called allreduce of 1048576 bytes"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return errorOf(comm.Gatherv(ctx, team, []int{1}, odd))
		}, "rank 0 called gatherv of 8-byte elements with root 0, but rank 2 called gatherv .* with root 1"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			dst := [][]byte{make([]byte, odd), make([]byte, 1-odd), nil}
			return comm.AllgathervInto(ctx, team, dst, dst[team.Rank()])
		}, "rank 0 called allgatherv into of 1 bytes, but rank 2 called it with other lengths"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return comm.AlltoallvInto(ctx, team, make([][]byte, 3), [][]byte{make([]byte, 5*odd), nil, nil})
		}, "alltoallv into .* rank 0 expected a message of 0 bytes, and rank 2 sent one of 5$"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return comm.Alltoallw(ctx, team, nil, make([]byte, 9), make([]*comm.Layout, 3), []*comm.Layout{comm.Strided(5*odd, 1, 2), nil, nil})
		}, "alltoallw .* rank 0 expected a message of 0 bytes, and rank 2 sent one of 5$"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return comm.Allreduce(ctx, team, []int{0}, []int{0}, []comm.Op[int]{comm.Sum[int], comm.Max[int]}[odd])
		}, "rank 0 called allreduce of 8 bytes with Sum, but rank 2 called it with Max"},
		{func(ctx context.Context, team *comm.Team, _ int) error {
			v := make([]comm.Located[int], 1)
			ops := []comm.Op[comm.Located[int]]{func(_, _ []comm.Located[int]) {}, comm.MinLoc[int], comm.MaxLoc[int]}
			return comm.Scan(ctx, team, v, v, ops[team.Rank()])
		}, "rank 1 called scan of 16 bytes with MinLoc, but rank 2 called it with MaxLoc"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			if odd == 1 {
				return comm.WaitAll(ctx, comm.Ireduce(team, nil, []float64{0}, comm.Sum, 0))
			}
			return comm.Reduce(ctx, team, []int{0}, []int{0}, comm.Sum, 0)
		}, "rank 0 called reduce of 8 bytes with root 0 on int, but rank 2 called it on float64"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			// The sum has the same bits with a sign or without, and the maximum does not.
			if v := []uint64{0}; odd == 1 {
				return cmp.Or(comm.Scan(ctx, team, v, v, comm.Sum), comm.Allreduce(ctx, team, v, v, comm.Max))
			}
			v := []int64{0}
			return cmp.Or(comm.Scan(ctx, team, v, v, comm.Sum), comm.Allreduce(ctx, team, v, v, comm.Max))
		}, "rank 0 called allreduce of 8 bytes on int64, but rank 2 called it on uint64"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			if v := make([]comm.Located[float64], 1); odd == 1 {
				return comm.Exscan(ctx, team, v, v, comm.MinLoc)
			}
			v := make([]comm.Located[int], 1)
			return comm.Exscan(ctx, team, v, v, comm.MinLoc)
		}, "rank 0 called exscan of 16 bytes on one struct type, but rank 2 called it on another"},
		{exchangeOfOtherSize, "rank 0 called exchange of 8-byte elements, but rank 2 called exchange of 4-byte elements"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			if odd == 1 {
				return errorOf(comm.NewWindow[int32](ctx, team, 1))
			}
			return errorOf(comm.NewWindow[int64](ctx, team, 1))
		}, "rank 0 called new window of 8-byte elements, but rank 2 called new window of 4-byte elements"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return errorOf(team.Create(ctx, []int{odd, 1 - odd, 2}))
		}, "rank . listed 3 members, rank . among them, which passed another list"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			if odd == 1 {
				return team.Destroy(ctx)
			}
			return team.Quiesce(ctx)
		}, "rank 0 called quiesce, but rank 2 called destroy"},
	})
	inProcess(t, 3, check)
	t.Setenv("WEFT_CHECK", "1")
	acrossProcesses(t, 3, check)
}

func TestTheCheckAllowsWhatCannotChangeAResult(t *testing.T) {
	type count int64
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		ints, counts, floats := []int{1}, []count{1}, []float64{0}
		switch world.Rank() {
		case 0:
			require.NoError(t, comm.Allreduce(ctx, world, ints, ints, func(acc, in []int) { comm.Sum(acc, in) }))
			require.NoError(t, comm.Bcast(ctx, world, ints, 0))
			require.Equal(t, []int{3}, ints)
		case 1:
			require.NoError(t, comm.Allreduce(ctx, world, ints, ints, comm.Sum))
			require.NoError(t, comm.Bcast(ctx, world, floats, 0))
		case 2:
			require.NoError(t, comm.Allreduce(ctx, world, counts, counts, comm.Sum))
			require.NoError(t, comm.Bcast(ctx, world, make([]byte, 8), 0))
		}
	})
}

func TestMismatchThatIsFreeToNotice(t *testing.T) {
	t.Setenv("WEFT_CHECK", "0")
	acrossProcesses(t, 3, tryDisagreements(false, []disagreement{
		{barrierOrAllreduce, "called (allreduce|barrier), but rank . called (allreduce|barrier)"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return comm.Bcast(ctx, team, make([]byte, 4+odd), 0)
		}, "bcast .* rank 2 expected a message of 5 bytes, and rank 0 sent one of 4 .*WEFT_CHECK"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			return comm.Bcast(ctx, team, make([]byte, 1<<20-odd), 0)
		}, "rank 2 expected a message of 1048575 bytes, and rank 0 sent one of 1048576"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			// Rank 2 takes the message of one broadcast for that of another.
			return errors.Join(comm.Bcast(ctx, team, []int{0}, odd), comm.Bcast(ctx, team, []int{0}, 1))
		}, "rank 2 and rank 1 disagree on the root"},
		{func(ctx context.Context, team *comm.Team, odd int) error {
			three := comm.Strided(3, 1, 2)
			send := []*comm.Layout{comm.Strided(3+odd, 1, 2), three, three}
			return comm.Alltoallw(ctx, team, make([]byte, 9), make([]byte, 9), []*comm.Layout{three, three, three}, send)
		}, "alltoallw .* rank 0 expected a message of 3 bytes, and rank 2 sent one of 4"},
		{exchangeOfOtherSize, "exchange on .* disagree"},
	}))
}
