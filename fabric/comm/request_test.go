package comm_test

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/fastpath"
)

func TestCount(t *testing.T) {
	assert.Equal(t, 3, comm.Count[int32](comm.Status{Bytes: 12}))
	assert.Equal(t, -1, comm.Count[int64](comm.Status{Bytes: 12}))
	assert.Equal(t, 0, comm.Count[int64](comm.Status{}))
	assert.Equal(t, 0, comm.Count[struct{}](comm.Status{}))
	assert.Equal(t, -1, comm.Count[struct{}](comm.Status{Bytes: 1}))
}

func TestWaitOnlyStopsWaiting(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		buf := []int64{0}
		r := comm.Irecv(world, buf, 0, 6)
		_, err := r.Wait(interruptible(ctx))
		require.ErrorIs(t, err, context.Canceled)
		require.EqualError(t, err, "recv on world from rank 0, tag 6: context canceled")
		require.ErrorIs(t, comm.WaitAll(endedContext(ctx), r), context.Canceled)
		index, _, err := comm.WaitAny(interruptible(ctx), r)
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, -1, index)
		requirePending(t, r)

		var waiters sync.WaitGroup
		for range 4 {
			waiters.Go(func() {
				status, err := r.Wait(ctx)
				assert.NoError(t, err)
				assert.Equal(t, comm.Status{Tag: 6, Bytes: 8}, status)
				assert.Equal(t, []int64{9}, buf)
			})
		}
		require.NoError(t, comm.Send(ctx, world, []int64{9}, 0, 6))
		waiters.Wait()
		<-r.Done()
		require.False(t, r.Cancel())
		require.NoError(t, comm.WaitAll(endedContext(ctx), r), "there is nothing to wait for")
	})
}

func TestWaitAllJoinsErrors(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, comm.WaitAll(ctx))
		buf := make([]byte, largeSize)
		canceled, late := comm.Irecv(world, []int{0}, 0, 1), comm.Irecv(world, buf, 0, 2)
		require.True(t, canceled.Cancel())
		err := comm.WaitAll(ctx, comm.Isend(world, buf, 1, 0), nil, canceled, late, comm.Isend(world, noise(largeSize, 0), 0, 2))
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.ErrorIs(t, err, comm.ErrCanceled)
		require.True(t, bytes.Equal(noise(largeSize, 0), buf), "it stopped at an error")
	})
}

func TestWaitAnyGivesTheLowestComplete(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		reqs := make([]*comm.Request, 4)
		for tag := range reqs {
			reqs[tag] = comm.Irecv[byte](world, nil, 0, tag)
		}
		for _, tags := range [][]int{{3, 1}, {2, 0}} {
			for _, tag := range tags {
				require.NoError(t, comm.Send[byte](ctx, world, nil, 0, tag))
				<-reqs[tag].Done()
			}
			for _, want := range slices.Backward(tags) {
				index, status, err := comm.WaitAny(ctx, reqs...)
				require.NoError(t, err)
				require.Equal(t, [2]int{want, want}, [2]int{index, status.Tag})
				reqs[index] = nil
			}
		}
		index, _, err := comm.WaitAny(ctx, reqs...)
		require.NoError(t, err)
		require.Equal(t, -1, index)

		index, _, err = comm.WaitAny(ctx, nil, comm.Isend[byte](world, nil, 1, 0))
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.Equal(t, 1, index)
	})
}

func TestWaitingForRequestsOfTwoJobs(t *testing.T) {
	ctx := t.Context()
	var worlds [2]*comm.Team
	var reqs [2]*comm.Request
	for i := range worlds {
		job := joinJob(t, fabrics()[0])
		defer func() { assert.NoError(t, job.Close(ctx)) }()
		worlds[i], reqs[i] = job.World(), comm.Irecv[byte](job.World(), nil, 0, cueTag)
	}
	index, _, err := comm.WaitAny(interruptible(ctx), reqs[:]...)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, -1, index)
	cue(t, ctx, worlds[1], 0)
	index, _, err = comm.WaitAny(ctx, reqs[:]...)
	require.NoError(t, err)
	require.Equal(t, 1, index)
	cue(t, ctx, worlds[0], 0)
	require.NoError(t, comm.WaitAll(ctx, reqs[:]...))
}

// The first send is canceled before there is a connection, if there is none yet.
func TestCanceledOrDeliveredNeverBoth(t *testing.T) {
	everywhere(t, 4, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for i := range 12 {
			size := []int{8, 50 << 10, largeSize}[i%3]
			switch world.Rank() {
			case 0:
				r := comm.Isend(world, noise(size, i), 2, 0, comm.Sync)
				if i%2 == 1 {
					cue(t, ctx, world, 2)
					awaitCue(t, ctx, world, 2)
				}
				canceled := r.Cancel() // it must answer while rank 2 receives nothing
				require.NoError(t, comm.SendValue(ctx, world, canceled, 2, 1))
				if _, err := r.Wait(ctx); canceled {
					require.ErrorIs(t, err, comm.ErrCanceled)
				} else {
					require.NoError(t, err)
				}
				require.NoError(t, comm.Send(ctx, world, noise(5, i), 2, 0))
			case 2:
				if i%2 == 1 {
					awaitCue(t, ctx, world, 0)
					cue(t, ctx, world, 0)
				}
				canceled, _, err := comm.RecvValue[bool](ctx, world, 0, 1)
				require.NoError(t, err)
				if !canceled {
					recvNoise(t, ctx, world, 0, 0, size, i)
				}
				recvNoise(t, ctx, world, 0, 0, 5, i)
			}
		}
	})
}

// The ranks are processes so that each counts its own allocations alone.
func TestAllocations(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		var failure error
		check := func(_ comm.Status, err error) { failure = cmp.Or(failure, err) }
		perRequest := 0.0
		if !fastpath.On { // it then keeps its operation, and that any view
			perRequest = 1
		}
		for _, length := range []int{1, 4 << 10, 64 << 10} {
			out, in := make([]float64, 2*length), make([]float64, 2*length)
			column := comm.Strided(length, 1, 2)
			pingPong := func(opts ...comm.Opt) func() {
				return func() {
					for turn := range 2 {
						if turn == world.Rank() {
							check(comm.Status{}, comm.Send(ctx, world, out, peer, 0, opts...))
						} else {
							check(comm.Recv(ctx, world, in, peer, 0))
						}
					}
				}
			}
			send, recv := comm.SendInit(world, out, peer, 0, column), comm.RecvInit(world, in, peer, 0, column)
			for _, c := range []struct {
				name string
				most float64
				f    func()
			}{
				{"Send and Recv", 0, pingPong()},
				{"Sync", 0, pingPong(comm.Sync)},
				{"Sendrecv", 0, func() { check(comm.Sendrecv(ctx, world, out, peer, 0, in, peer, 0)) }},
				{"persistent", 0, func() {
					check(comm.Status{}, comm.StartAll(recv, send))
					check(comm.Status{}, comm.FinishAll(ctx, recv, send))
				}},
				{"two requests", 2 * perRequest, func() {
					check(comm.Status{}, comm.WaitAll(ctx, comm.Irecv(world, in, peer, 0), comm.Isend(world, out, peer, 0)))
				}},
				{"two requests with a layout", 4 * perRequest, func() {
					check(comm.Status{}, comm.WaitAll(ctx, comm.Irecv(world, in, peer, 0, column), comm.Isend(world, out, peer, 0, column)))
				}},
			} {
				// The average is rounded down, which forgives filling the pools, and a slab of requests now and then.
				assert.LessOrEqual(t, testing.AllocsPerRun(100, c.f), c.most, "%s, %d elements", c.name, length)
				require.NoError(t, failure)
			}
		}
	})
}

func TestWaitSome(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 1 {
			awaitCue(t, ctx, world, 0)
			for _, tag := range []int{4, 1, 3} {
				require.NoError(t, comm.Send(ctx, world, make([]int, tag), 0, tag))
			}
			cue(t, ctx, world, 0)
			for _, tag := range []int{5, 2} {
				awaitCue(t, ctx, world, 0)
				require.NoError(t, comm.Send(ctx, world, []int{0}, 0, tag))
			}
			return
		}
		reqs := make([]*comm.Request, 6)
		complete, err := comm.WaitSome(ctx, reqs...)
		require.NoError(t, err)
		require.Empty(t, complete)
		for tag := 1; tag < len(reqs); tag++ {
			reqs[tag] = comm.Irecv(world, make([]int, 3), 1, tag)
		}
		complete, err = comm.WaitSome(interruptible(ctx), reqs...)
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, complete)

		cue(t, ctx, world, 1)
		awaitCue(t, ctx, world, 1)
		require.NoError(t, comm.WaitAll(ctx, reqs[1], reqs[3]))
		<-reqs[4].Done()
		reqs[0] = comm.Irecv(world, []int{0}, 7, 0)
		complete, err = comm.WaitSome(ctx, reqs...)
		require.Equal(t, []int{0, 1, 3, 4}, complete)
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.ErrorIs(t, err, comm.ErrTruncated)

		cue(t, ctx, world, 1)
		complete, err = comm.WaitSome(ctx, reqs[2], nil, reqs[5])
		require.NoError(t, err)
		require.Equal(t, []int{2}, complete)

		// One that is always complete does not keep another from completing.
		cue(t, ctx, world, 1)
		for len(complete) < 2 {
			complete, err = comm.WaitSome(ctx, reqs[1], reqs[2])
			require.NoError(t, err)
		}
	})
}
