package comm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/proctest"
)

type allgather = func(ctx context.Context, mine []byte) ([][]byte, error)

// allgatherOn stands in for an MPI library's collective, with a team of another job.
func allgatherOn(team *comm.Team) allgather {
	return func(ctx context.Context, mine []byte) (all [][]byte, err error) {
		all = make([][]byte, team.Size())
		for root := range all {
			all[root], err = comm.BcastValue(ctx, team, mine, root)
			if err != nil {
				return nil, err
			}
		}
		return all, nil
	}
}

func goroutineName() string {
	stack := make([]byte, 64)
	name, _, _ := bytes.Cut(stack[:runtime.Stack(stack, false)], []byte("["))
	return string(name)
}

// initOn makes a job of a team's members, and checks when and where allgather is called.
func initOn(t testing.TB, ctx context.Context, team *comm.Team, opts ...comm.Option) (*comm.Job, error) {
	var returned atomic.Bool
	defer returned.Store(true)
	caller := goroutineName()
	checked := func(ctx context.Context, mine []byte) ([][]byte, error) {
		assert.False(t, returned.Load(), "allgather was called after Init")
		assert.Equal(t, caller, goroutineName())
		return allgatherOn(team)(ctx, mine)
	}
	return comm.Init(ctx, append(opts, comm.WithAllgather(team.Rank(), team.Size(), checked))...)
}

func sumAndClose(t testing.TB, ctx context.Context, job *comm.Job, n int) {
	sum := []int{job.World().Rank() + 1}
	require.NoError(t, comm.Allreduce(ctx, job.World(), sum, sum, comm.Sum))
	assert.Equal(t, n*(n+1)/2, sum[0])
	require.NoError(t, job.Close(ctx))
}

func TestAllgatherOnTheWorldAndOnAPart(t *testing.T) {
	eachFabric(t, processFabrics(), func(t *testing.T, name string) {
		if !proctest.IsRank() {
			proctest.Run(t, 5)
			return
		}
		ctx, outer := t.Context(), joinJob(t, "fallback")
		part, err := outer.World().Split(ctx, outer.World().Rank()%2, -outer.World().Rank())
		require.NoError(t, err)
		for _, team := range []*comm.Team{outer.World(), part} {
			job, err := initOn(t, ctx, team, comm.WithFabric(name))
			require.NoError(t, err)
			assert.Equal(t, team.Rank(), job.World().Rank())
			sumAndClose(t, ctx, job, team.Size())
		}
		require.NoError(t, outer.Close(ctx))
	})
}

// A lateUser is a fabric that exchanges values through its Bootstrap as it closes.
type lateUser struct {
	fabric.Fabric
	cfg fabric.Config
}

func (f lateUser) Close(ctx context.Context) error {
	store, next := f.cfg.Bootstrap, (f.cfg.Rank+1)%f.cfg.Size
	err := errors.Join(f.Fabric.Close(ctx), store.Put(ctx, "late", []byte{byte(f.cfg.Rank)}), store.Barrier(ctx))
	value, getErr := store.Get(ctx, next, "late")
	if !bytes.Equal(value, []byte{byte(next)}) {
		getErr = errors.Join(getErr, fmt.Errorf("rank %d put %v", next, value))
	}
	return errors.Join(err, getErr)
}

func TestAllgatherServesAFabricOfOnesOwn(t *testing.T) {
	open := func(ctx context.Context, cfg fabric.Config) (f fabric.Fabric, err error) {
		var elsewhere sync.WaitGroup
		elsewhere.Go(func() { f, err = fallback.Open(ctx, cfg) })
		elsewhere.Wait()
		return lateUser{f, cfg}, err
	}
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		job, err := initOn(t, ctx, world, comm.WithOpener(open), comm.WithFabric("tcp"))
		require.NoError(t, err)
		sumAndClose(t, ctx, job, 3)
	})
}

func TestOneRanksFailureFailsEveryInit(t *testing.T) {
	for _, when := range []string{"before", "after"} {
		open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
			if cfg.Rank != 1 {
				return fallback.Open(ctx, cfg)
			}
			if when == "after" {
				f, err := fallback.Open(ctx, cfg)
				ended, cancel := context.WithCancel(ctx)
				cancel()
				if assert.NoError(t, err) {
					assert.NoError(t, f.Close(ended))
				}
			}
			return nil, errors.New("no adapter")
		}
		runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
			_, err := initOn(t, ctx, world, comm.WithOpener(open), comm.WithFabric("loopback"))
			assert.ErrorContains(t, err, "no adapter", when)
		})
	}
}

// The others may still be joining the store for late barriers, which rank 0 serves.
func TestRankZeroFailsEveryInitAtOnce(t *testing.T) {
	t.Setenv("WEFT_START_TIMEOUT", "10s")
	open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		if cfg.Rank == 0 {
			return nil, errors.New("no adapter")
		}
		return fallback.Open(ctx, cfg)
	}
	runLocal(t, "loopback", 16, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for range 20 {
			_, err := initOn(t, ctx, world, comm.WithOpener(open), comm.WithFabric("loopback"))
			require.ErrorContains(t, err, "no adapter")
		}
	})
}

// MPI's allgather heeds no context, so only the rank that gives up can free the others.
func TestOneRanksContextFailsEveryInit(t *testing.T) {
	runLocal(t, "loopback", 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		own, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err := comm.Init(own, comm.WithAllgather(world.Rank(), world.Size(), func(_ context.Context, mine []byte) ([][]byte, error) {
			if world.Rank() == 1 {
				cancel()
			}
			return allgatherOn(world)(ctx, mine)
		}))
		if world.Rank() == 1 {
			assert.ErrorIs(t, err, context.Canceled)
		} else {
			assert.ErrorContains(t, err, "rank 1 could not start")
		}
	})
}

func TestAllgatherIsChecked(t *testing.T) {
	returning := func(f func(mine []byte) [][]byte) allgather {
		return func(_ context.Context, mine []byte) ([][]byte, error) { return f(mine), nil }
	}
	alone := returning(func(mine []byte) [][]byte { return [][]byte{mine} })
	for want, option := range map[string]comm.Option{
		"the function is nil":     comm.WithAllgather(0, 1, nil),
		"rank 1 of 1":             comm.WithAllgather(1, 1, alone),
		"rank -1 of 1":            comm.WithAllgather(-1, 1, alone),
		"1 values, in a job of 2": comm.WithAllgather(0, 2, alone),
		"unpadded":                comm.WithAllgather(0, 1, returning(func(mine []byte) [][]byte { return [][]byte{append(mine, 0)} })),
		"value 1 from allgather":  comm.WithAllgather(0, 2, returning(func(mine []byte) [][]byte { return [][]byte{mine, nil} })),
	} {
		_, err := comm.Init(t.Context(), option)
		assert.ErrorContains(t, err, want)
	}
	_, err := comm.Init(t.Context(), comm.WithAllgather(0, 1, func(context.Context, []byte) ([][]byte, error) { return nil, assert.AnError }))
	assert.ErrorIs(t, err, assert.AnError)
	err = comm.Local(t.Context(), 1, func(context.Context, *comm.Team) error { return nil }, comm.WithAllgather(0, 1, alone))
	assert.ErrorIs(t, err, comm.ErrInvalid)
}
