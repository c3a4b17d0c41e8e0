//go:build race

package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// The ways in which a program learns that a request is complete.
var waysToWait = map[string]func(context.Context, *comm.Request) error{
	"Wait":     func(ctx context.Context, r *comm.Request) error { return errorOf(r.Wait(ctx)) },
	"WaitAll":  func(ctx context.Context, r *comm.Request) error { return comm.WaitAll(ctx, r) },
	"WaitAny":  func(ctx context.Context, r *comm.Request) error { return thirdResult(comm.WaitAny(ctx, r)) },
	"WaitSome": func(ctx context.Context, r *comm.Request) error { return errorOf(comm.WaitSome(ctx, r)) },
	"Test":     func(_ context.Context, r *comm.Request) error { return errorOf(pollUntilDone(r.Test)) },
	"Done":     func(_ context.Context, r *comm.Request) error { <-r.Done(); return nil },
}

//go:noinline
func peek(x *float64) float64 { return *x }

// swapAndTouch exchanges n numbers with the other of two ranks, and calls touch before it waits.
func swapAndTouch(n int, touch func(in, out []float64), opts ...comm.Opt) comm.Body {
	return func(ctx context.Context, world *comm.Team) error {
		in, out, peer := make([]float64, n), make([]float64, n), 1-world.Rank()
		recv, send := comm.Irecv(world, in, peer, 0, opts...), comm.Isend(world, out, peer, 0, opts...)
		touch(in, out)
		return comm.WaitAll(ctx, recv, send)
	}
}

func TestRaceDetectorSeesABufferUsedBeforeWait(t *testing.T) {
	read, write := func(in, _ []float64) { peek(&in[0]) }, func(_, out []float64) { out[0] = 1 }
	mistakes := map[string]comm.Body{
		"short read":    swapAndTouch(8, read),
		"long read":     swapAndTouch(1<<17, read),
		"strided read":  swapAndTouch(64, read, comm.Strided(8, 1, 8)),
		"short write":   swapAndTouch(8, write),
		"long write":    swapAndTouch(1<<17, write),
		"strided write": swapAndTouch(64, write, comm.Strided(8, 1, 8)),
		"persistent": func(ctx context.Context, world *comm.Team) error {
			in := []float64{0}
			recv := comm.RecvInit(world, in, world.Rank(), 0)
			err := errors.Join(comm.Send(ctx, world, []float64{1}, world.Rank(), 0, comm.Buffered), recv.Start())
			peek(&in[0])
			return errors.Join(err, comm.FinishAll(ctx, recv))
		},
	}
	for name, wait := range waysToWait {
		mistakes["read before "+name] = func(ctx context.Context, world *comm.Team) error {
			in := []float64{0}
			recv := comm.Irecv(world, in, world.Rank(), 0)
			err := comm.Send(ctx, world, []float64{1}, world.Rank(), 0, comm.Sync)
			peek(&in[0])
			return errors.Join(err, wait(ctx, recv))
		}
	}
	requireRaces(t, mistakes)
}

func TestRaceDetectorSeesAMissingFence(t *testing.T) {
	// Each rank that is a writer puts to the other, which reads at once.
	putAndRead := func(fences int, writers ...int) comm.Body {
		return func(ctx context.Context, world *comm.Team) error {
			w, err := comm.NewWindow[float64](ctx, world, 1)
			for range fences {
				err = errors.Join(err, w.Fence(ctx))
			}
			if slices.Contains(writers, world.Rank()) {
				err = errors.Join(err, w.Put(ctx, []float64{1}, 1-world.Rank(), 0))
			}
			peek(&w.Local()[0])
			return errors.Join(err, w.Free(ctx))
		}
	}
	requireRaces(t, map[string]comm.Body{
		"in a new window":          putAndRead(0, 0, 1),
		"after a fence, by rank 0": putAndRead(1, 0),
		"after a fence, by rank 1": putAndRead(1, 1),
	})
}

// requireRaces runs each mistake on two ranks, and requires a report that points to this file.
func requireRaces(t *testing.T, mistakes map[string]comm.Body) {
	for name, mistake := range mistakes {
		t.Run(name, func(t *testing.T) {
			if proctest.IsRank() { // the report fails the process, so it has one of its own
				require.NoError(t, tryLocal(t, "loopback", 2, mistake))
				return
			}
			for range fullOr(20, 1) {
				r := proctest.Try(t, 1, proctest.Options{})
				require.Contains(t, r.Stderr, "DATA RACE", r)
				require.Contains(t, r.Stderr, "loan_race_test.go", r)
			}
		})
	}
}

func TestRaceDetectorIsQuietAboutBuffersUsedProperly(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer, in, out := 1-world.Rank(), make([]float64, 4), []float64{1, 2, 3, 4}
		for _, wait := range waysToWait {
			recv, send := comm.Irecv(world, in, peer, 0), comm.Isend(world, out, peer, 0)
			peek(&out[0])
			require.NoError(t, errors.Join(wait(ctx, recv), wait(ctx, send)))
			require.Equal(t, out, in)
			clear(in)
			out[0]++
			require.NoError(t, comm.WaitAll(ctx, recv, send))
		}

		// What a layout leaves out is the program's, and so is all of a buffer that is copied or not used.
		between := func(in, out []float64) { in[1], out[1] = 1, 1 }
		require.NoError(t, swapAndTouch(64, between, comm.Strided(8, 1, 8))(ctx, world))
		unused := []*comm.Request{comm.Isend(world, out, peer, 1, comm.Buffered), comm.Irecv(world, out, comm.ProcNull, 0)}
		canceled := comm.Irecv(world, out, peer, 9)
		require.True(t, canceled.Cancel())
		out[0]++
		require.NoError(t, comm.WaitAll(ctx, unused...))
		require.ErrorIs(t, comm.WaitAll(ctx, canceled), comm.ErrCanceled)
		require.NoError(t, errorOf(comm.Recv(ctx, world, in, peer, 1)))

		// Receives may share a buffer, however many there are.
		for _, n := range []int{3, 1100} {
			var reqs []*comm.Request
			for range n {
				reqs = append(reqs, comm.Irecv(world, in, peer, 2), comm.Isend(world, out, peer, 2))
			}
			require.NoError(t, comm.WaitAll(ctx, reqs[:4]...))
			require.NoError(t, errorOf(comm.Sendrecv(ctx, world, out, peer, 3, in, peer, 3)))
			require.NoError(t, comm.WaitAll(ctx, reqs...))
		}

		// An answer shows that a send is complete, with no wait.
		comm.Isend(world, out, peer, 4, comm.Sync)
		require.NoError(t, errorOf(comm.Recv(ctx, world, in, peer, 4)))
		require.NoError(t, comm.Barrier(ctx, world))
		out[0]++
	})
}
