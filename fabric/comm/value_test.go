package comm_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestEightGoroutinesRecvNew(t *testing.T) {
	const receivers, each = 8, 200
	lengthOf := func(id int) int { return []int{0, 1, 7, 300, 5000, 2, 20, 90_000}[id%8] + id%5 }
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if rank := world.Rank(); rank != 0 {
			for id := (rank - 1) * each; id < rank*each; id++ {
				require.NoError(t, comm.Send(ctx, world, slices.Repeat([]int32{int32(id)}, lengthOf(id)), 0, id))
			}
			return
		}
		var arrivals [2 * each]atomic.Int32
		var group sync.WaitGroup
		for range receivers {
			group.Go(func() {
				for range len(arrivals) / receivers {
					got, status, err := comm.RecvNew[int32](ctx, world, comm.AnySource, comm.AnyTag)
					if id := status.Tag; assert.NoError(t, err) {
						arrivals[id].Add(1)
						assert.Equal(t, comm.Status{Source: 1 + id/each, Tag: id, Bytes: 4 * lengthOf(id)}, status)
						assert.True(t, slices.Equal(slices.Repeat([]int32{int32(id)}, lengthOf(id)), got))
					}
				}
			})
		}
		group.Wait()
		for id := range arrivals {
			require.EqualValues(t, 1, arrivals[id].Load(), "message %d", id)
		}
	})
}

func TestRecvNewConsumesAPartialElement(t *testing.T) {
	inProcess(t, 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for _, size := range []int{7, largeSize + 1} {
			first, second := comm.Isend(world, noise(size, 0), 0, 2), comm.Isend(world, noise(8, 1), 0, 2)
			_, status, err := comm.RecvNew[int64](ctx, world, 0, 2)
			require.ErrorIs(t, err, comm.ErrType)
			require.Equal(t, comm.Status{Tag: 2, Bytes: size}, status)
			recvNoise(t, ctx, world, 0, 2, 8, 1)
			require.NoError(t, comm.WaitAll(ctx, first, second))
		}
	})
}

type parcel struct {
	Name  string
	Parts map[string][]float64
	Next  *parcel
}

func roundTrip[V any](t testing.TB, ctx context.Context, world *comm.Team, v V) {
	t.Helper()
	if world.Rank() == 0 {
		require.NoError(t, comm.SendValue(ctx, world, v, 1, 9))
		return
	}
	got, status, err := comm.RecvValue[V](ctx, world, comm.AnySource, comm.AnyTag)
	require.NoError(t, err)
	require.Equal(t, v, got)
	require.Equal(t, [2]int{0, 9}, [2]int{status.Source, status.Tag})
}

func TestValues(t *testing.T) {
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		p := parcel{Name: "a", Parts: map[string][]float64{"x": {1, 2}}, Next: &parcel{Name: "b"}}
		roundTrip(t, ctx, world, p)
		roundTrip(t, ctx, world, &p)
		roundTrip(t, ctx, world, parcel{})
		roundTrip(t, ctx, world, 0)
		roundTrip(t, ctx, world, "")
		roundTrip(t, ctx, world, struct{}{})
		roundTrip(t, ctx, world, []string(nil))
		roundTrip(t, ctx, world, strings.Repeat("long", largeSize))
		roundTrip(t, ctx, world, time.Unix(1e9, 0).UTC())
		roundTrip[any](t, ctx, world, 3.5)
		roundTrip[any](t, ctx, world, nil)
	})
}

func TestValuesOfTheWrongType(t *testing.T) {
	inProcess(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 0 {
			require.ErrorIs(t, comm.SendValue(ctx, world, func() {}, 1, 0), comm.ErrType)
			require.ErrorIs(t, comm.SendValue(ctx, world, make(chan int), 1, 0), comm.ErrType)
			require.ErrorIs(t, comm.SendValue(ctx, world, (*parcel)(nil), 1, 0), comm.ErrType)
			require.ErrorIs(t, comm.SendValue(ctx, world, []*parcel{nil}, 1, 0), comm.ErrType)
			require.ErrorIs(t, comm.SendValue[any](ctx, world, (*parcel)(nil), 1, 0), comm.ErrType)
			require.ErrorIs(t, comm.SendValue(ctx, world, struct{ hidden int }{1}, 1, 0), comm.ErrType)

			require.NoError(t, comm.SendValue(ctx, world, "text", 1, 0))
			require.NoError(t, comm.Send(ctx, world, noise(100, 0), 1, 0))
			require.NoError(t, comm.Send[byte](ctx, world, nil, 1, 0))
		} else {
			for range 3 {
				_, _, err := comm.RecvValue[parcel](ctx, world, comm.AnySource, 0)
				require.ErrorIs(t, err, comm.ErrType)
				require.ErrorContains(t, err, "recv on world from rank 0, tag 0")
			}
		}
		roundTrip(t, ctx, world, "the next")
	})
}
