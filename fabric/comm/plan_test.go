package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func errorOf[T any](_ T, err error) error { return err }

// requireRefusedOn checks a collective that one member had cause to refuse.
func requireRefusedOn(t testing.TB, team *comm.Team, rank int, cause, err error) {
	t.Helper()
	if team.Rank() != rank {
		cause = comm.ErrTeamBroken
	}
	require.ErrorIs(t, err, cause)
}

// Each case is what rank 1 of three does while the others call Barrier.
func TestRefusedCollectiveBreaksTheTeam(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		var team *comm.Team
		v, w, three := make([]int, 7), make([]int, 7), make([][]int, 3)
		pointers, spent := make([]*int, 3), spentContext(ctx)
		nothing := make([]*comm.Layout, 3)
		var none context.Context
		refuseEach(t, ctx, world, &team, comm.ErrInvalid,
			func() error { return comm.Barrier(none, team) },
			func() error { return comm.Bcast(ctx, team, v, 3) },
			func() error { return comm.Bcast(ctx, team, v, comm.AnySource) },
			func() error { return comm.WaitAll(ctx, comm.Ibcast(team, v, comm.ProcNull)) },
			func() error { return errorOf(comm.BcastValue(ctx, team, "", 3)) },
			func() error { return comm.Reduce(ctx, team, nil, v, comm.Sum, 1) },
			func() error { return comm.Reduce(ctx, team, v[1:], v[:6], comm.Sum, 1) },
			func() error { return comm.Allreduce(ctx, team, v, w, nil) },
			func() error { return comm.Allreduce(ctx, team, v[:6], w, comm.Sum) },
			func() error { return comm.Allreduce(ctx, team, v[:6], v[1:], comm.Sum) },
			func() error { return comm.WaitAll(ctx, comm.Iallreduce(team, v[3:], v[:4], comm.Sum)) },
			func() error { return comm.ReduceScatter(ctx, team, v[:2], w, comm.Sum) },
			func() error { return comm.ReduceScatter(ctx, team, v[1:3], v[:6], comm.Sum) },
			func() error { return comm.Scan(ctx, team, v[1:], v[:6], comm.Sum) },
			func() error { return comm.Exscan(ctx, team, nil, v, comm.Sum) },
			func() error { return comm.Gather(ctx, team, v, w[:2], 1) },
			func() error { return comm.Scatter(ctx, team, v[:2], w, 1) },
			func() error { return comm.Allgather(ctx, team, v, w[:2]) },
			func() error { return comm.Alltoall(ctx, team, v, w) },
			func() error { return comm.Alltoall(ctx, team, v[1:], v[:6]) },
			func() error { return errorOf(comm.Gatherv(ctx, team, v, -1)) },
			func() error { return errorOf(comm.Scatterv(ctx, team, three[:2], 1)) },
			func() error { return errorOf(comm.Alltoallv(ctx, team, three[:2])) },
			func() error { return comm.AllgathervInto(ctx, team, nil, v) },
			func() error { return comm.AllgathervInto(ctx, team, three, v) },
			func() error { return comm.AlltoallvInto(ctx, team, three, nil) },
			func() error { return comm.AlltoallvInto(ctx, team, three, [][]int{nil, v, nil}) },
			func() error { return comm.Alltoallw(ctx, team, v, w, nothing[:2], nothing) },
			func() error {
				return comm.Alltoallw(ctx, team, v, w, nothing, []*comm.Layout{comm.Strided(2, 1, 7), nil, nil})
			},
			func() error {
				return comm.Alltoallw(ctx, team, v, w, []*comm.Layout{comm.Strided(2, 2, 1), nil, nil}, nothing)
			},
			func() error {
				return comm.Alltoallw(ctx, team, v, w, []*comm.Layout{nil, comm.Strided(1, 1, 1), nil}, nothing)
			},
			func() error { return errorOf(comm.Exchange(ctx, team, map[int][]int{0: v, 3: nil})) },
			func() error { return errorOf(comm.Exchange(ctx, team, map[int][]int{comm.AnySource: v})) },
			func() error { return errorOf(team.Split(ctx, -2, 0)) },
			func() error { return errorOf(team.Create(ctx, []int{0, 2})) },
			func() error { return errorOf(team.Create(ctx, []int{1, 0, 1})) },
			func() error { return errorOf(team.Create(ctx, []int{1, 3})) },
			func() error { return errorOf(team.Create(ctx, []int{1, -1}, comm.WithJobRanks())) },
			func() error { return errorOf(team.Dup(ctx, nil)) },
			func() error { return errorOf(team.Dup(ctx, comm.WithScratch(-1))) },
			func() error { return errorOf(comm.NewWindow[int](ctx, team, -1)) },
		)
		refuseEach(t, ctx, world, &team, comm.ErrType,
			func() error { return comm.Bcast(ctx, team, pointers, 0) },
			func() error { return comm.Allreduce(ctx, team, []string{""}, []string{""}, comm.Min) },
			func() error { return comm.Alltoall(ctx, team, pointers, pointers) },
			func() error { return errorOf(comm.Allgatherv(ctx, team, pointers)) },
			func() error { return comm.Alltoallw(ctx, team, pointers, pointers, nothing, nothing) },
			func() error { return errorOf(comm.Exchange[string](ctx, team, nil)) },
			func() error { return errorOf(comm.NewWindow[string](ctx, team, 1)) },
		)
		refuseEach(t, ctx, world, &team, context.Canceled,
			func() error { return comm.Barrier(spent, team) },
			func() error { return errorOf(team.Dup(spent)) },
			func() error { return team.Quiesce(spent) },
		)
	})
}

func refuseEach(t testing.TB, ctx context.Context, world *comm.Team, team **comm.Team, want error, calls ...func() error) {
	for i, call := range calls {
		if *team = dupOf(t, ctx, world); world.Rank() == 1 {
			err := call()
			require.ErrorIs(t, err, want, "case %d", i)
			require.ErrorContains(t, err, (*team).String())
		} else {
			err := comm.Barrier(ctx, *team)
			require.ErrorIs(t, err, comm.ErrTeamBroken, "case %d of %v", i, want)
			require.ErrorContains(t, err, "failed on rank 1")
		}
		require.ErrorIs(t, comm.Barrier(ctx, *team), comm.ErrTeamBroken)
		require.NoError(t, (*team).Destroy(ctx))
	}
}

// everyTeamCall returns the result of each call that takes a team and can fail.
func everyTeamCall(ctx context.Context, team *comm.Team) []error {
	var v []int
	each, nothing := make([][]int, team.Size()), make([]*comm.Layout, team.Size())
	errs := []error{
		comm.Barrier(ctx, team), comm.Bcast(ctx, team, v, 0), errorOf(comm.BcastValue(ctx, team, 1, 0)),
		comm.Reduce(ctx, team, v, v, comm.Sum, 0), comm.Allreduce(ctx, team, v, v, comm.Sum),
		comm.ReduceScatter(ctx, team, v, v, comm.Sum), comm.Scan(ctx, team, v, v, comm.Sum), comm.Exscan(ctx, team, v, v, comm.Sum),
		comm.Gather(ctx, team, v, v, 0), comm.Scatter(ctx, team, v, v, 0), comm.Allgather(ctx, team, v, v), comm.Alltoall(ctx, team, v, v),
		errorOf(comm.Gatherv(ctx, team, v, 0)), errorOf(comm.Scatterv(ctx, team, each, 0)),
		errorOf(comm.Allgatherv(ctx, team, v)), errorOf(comm.Alltoallv(ctx, team, each)),
		comm.AllgathervInto(ctx, team, each, v), comm.AlltoallvInto(ctx, team, each, each),
		comm.Alltoallw(ctx, team, v, v, nothing, nothing), errorOf(comm.Exchange[int](ctx, team, nil)),
		errorOf(team.Split(ctx, 0, 0)), errorOf(team.SplitHost(ctx)), errorOf(team.Create(ctx, nil)), errorOf(team.Dup(ctx)),
		errorOf(comm.NewWindow[int](ctx, team, 1)), errorOf(comm.NewGrid(team, []int{0}, nil)),
		team.Handle(0, func(context.Context, int, []byte) error { return nil }), team.Post(ctx, 0, 0, nil), team.Quiesce(ctx),
		comm.Send(ctx, team, v, 0, 0), errorOf(comm.Recv(ctx, team, v, 0, 0)), team.Destroy(ctx), team.Release(),
	}
	for _, r := range []*comm.Request{
		comm.Ibarrier(team), comm.Ibcast(team, v, 0), comm.Ireduce(team, v, v, comm.Sum, 0), comm.Iallreduce(team, v, v, comm.Sum),
		comm.IreduceScatter(team, v, v, comm.Sum), comm.Iallgather(team, v, v), comm.Ialltoall(team, v, v),
	} {
		errs = append(errs, comm.WaitAll(ctx, r))
	}
	return errs
}

func TestNilTeamIsInvalidEverywhere(t *testing.T) {
	for _, team := range []*comm.Team{nil, {}} {
		for i, err := range everyTeamCall(t.Context(), team) {
			require.ErrorIs(t, err, comm.ErrInvalid, "call %d", i)
		}
	}
}
