package comm_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func refuseElement[T any](t testing.TB, ctx context.Context, world *comm.Team, text string) {
	t.Helper()
	for _, buf := range [][]T{nil, make([]T, 1)} {
		_, recvErr := comm.Recv(ctx, world, buf, 0, 0)
		_, bothErr := comm.Sendrecv(ctx, world, buf, 0, 0, buf, 0, 0)
		_, _, newErr := comm.RecvNew[T](ctx, world, 0, 0)
		for _, err := range []error{
			recvErr, bothErr, newErr, comm.Send(ctx, world, buf, comm.ProcNull, 0),
			comm.WaitAll(ctx, comm.Isend(world, buf, 0, 0)), comm.WaitAll(ctx, comm.Irecv(world, buf, 0, 0)),
			comm.SendInit(world, buf, 0, 0).Start(), comm.RecvInit(world, buf, 0, 0).Start(),
		} {
			require.ErrorIs(t, err, comm.ErrType)
			require.ErrorContains(t, err, text)
		}
	}
}

func TestElementsWithPointers(t *testing.T) {
	type inner struct{ Name string }
	type outer struct {
		X     float64
		Items [2]inner
	}
	runLocal(t, fabrics()[0], 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		refuseElement[string](t, ctx, world, "string")
		refuseElement[*int](t, ctx, world, "*int")
		refuseElement[[]int](t, ctx, world, "[]int")
		refuseElement[map[int]int](t, ctx, world, "map[int]int")
		refuseElement[any](t, ctx, world, "interface")
		refuseElement[func()](t, ctx, world, "func()")
		refuseElement[chan int](t, ctx, world, "chan int")
		refuseElement[unsafe.Pointer](t, ctx, world, "unsafe.Pointer")
		refuseElement[time.Time](t, ctx, world, "time.Time")
		refuseElement[outer](t, ctx, world, "field Items.Name of type string")
	})
}

func TestBytesTravelAsTheyAre(t *testing.T) {
	type particle struct {
		alive    bool
		position [3]float32
		charge   complex128
		age      time.Duration
	}
	particles := []particle{{true, [3]float32{1, 2, 3}, 4i, 5}, {age: 6}}
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 0 {
			require.NoError(t, comm.Send(ctx, world, particles, 1, 0))
			require.NoError(t, comm.Send(ctx, world, []float64{math.Pi}, 1, 0))
			return
		}
		got, _, err := comm.RecvNew[particle](ctx, world, 0, 0)
		require.NoError(t, err)
		require.Equal(t, particles, got)
		bits, _, err := comm.RecvNew[uint64](ctx, world, 0, 0)
		require.NoError(t, err)
		require.Equal(t, []uint64{math.Float64bits(math.Pi)}, bits)
	})
}

func TestMessagesOfNoBytes(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		peer := 1 - world.Rank()
		for _, start := range []func(tag int) (send, recv *comm.Request){
			emptyPair[int](world, nil),
			emptyPair(world, []int{}),
			emptyPair(world, make([]struct{}, 5)),
			emptyPair(world, make([][0]int, 5), comm.Strided(2, 1, 2)),
			emptyPair[int](world, nil, comm.Strided(0, 3, 7)),
			emptyPair(world, []int{1}, comm.Indexed(nil, nil)),
			emptyPair(world, []int{1}, comm.Subarray([]int{1, 1}, []int{1, 0}, []int{0, 1})),
		} {
			send, recv := start(3)
			status, err := recv.Wait(ctx)
			require.NoError(t, errors.Join(err, comm.WaitAll(ctx, send)))
			require.Equal(t, comm.Status{Source: peer, Tag: 3}, status)
		}
		send := comm.Isend[int](world, nil, peer, 0, comm.Sync)
		got, _, err := comm.RecvNew[struct{}](ctx, world, peer, 0)
		require.NoError(t, errors.Join(err, comm.WaitAll(ctx, send)))
		require.Empty(t, got)
	})
}

func emptyPair[T any](world *comm.Team, buf []T, opts ...comm.Opt) func(tag int) (send, recv *comm.Request) {
	return func(tag int) (send, recv *comm.Request) {
		peer := 1 - world.Rank()
		return comm.Isend(world, buf, peer, tag, opts...), comm.Irecv(world, buf, peer, tag, opts...)
	}
}
