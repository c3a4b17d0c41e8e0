package comm_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A selection is a layout, and the indexes that it ought to select.
type selection struct {
	layout  *comm.Layout
	indexes []int
}

func (s *selection) take(offset, length int) {
	for i := range length {
		s.indexes = append(s.indexes, offset+i)
	}
}

func drawSelection(random *rand.Rand) (s selection) {
	upTo, take := func(most int) int { return random.IntN(most + 1) }, s.take
	switch upTo(2) {
	case 0:
		count, block, stride := upTo(6), upTo(8), upTo(10)
		for i := range count {
			take(i*stride, block)
		}
		s.layout = comm.Strided(count, block, stride)
	case 1:
		var offsets, lengths []int
		for i := range upTo(4) {
			offsets, lengths = append(offsets, upTo(50)), append(lengths, upTo(8))
			take(offsets[i], lengths[i])
		}
		s.layout = comm.Indexed(offsets, lengths)
	default:
		var sizes, subsizes, starts []int
		s.indexes = []int{0}
		for range 1 + upTo(3) {
			size := 1 + upTo(4)
			start := upTo(size - 1)
			subsize := min(upTo(12), size-start)
			sizes, subsizes, starts = append(sizes, size), append(subsizes, subsize), append(starts, start)
			outer := s.indexes
			s.indexes = nil
			for _, row := range outer {
				take(row*size+start, subsize)
			}
		}
		s.layout = comm.Subarray(sizes, subsizes, starts)
	}
	return s
}

// drawLength returns a buffer length, which is now and then one too short.
func (s selection) drawLength(random *rand.Rand) (length int, fits bool) {
	need := slices.Max(append([]int{-1}, s.indexes...)) + 1
	length = max(need+[]int{0, 0, 0, 1, 5, -1}[random.IntN(6)], 0)
	return length, length >= need
}

func checkLayouts[T comparable](t *testing.T, world *comm.Team, element func(int) T) {
	ctx := t.Context()
	property := func(random *rand.Rand) {
		from, to := drawSelection(random), drawSelection(random)
		sendLength, sendFits := from.drawLength(random)
		recvLength, recvFits := to.drawLength(random)
		src, dst := make([]T, sendLength), make([]T, recvLength)
		for i := range src {
			src[i] = element(1 + i%255)
		}
		send := comm.Isend(world, src, 0, 0, from.layout)
		if !sendFits {
			require.ErrorIs(t, comm.WaitAll(ctx, send), comm.ErrInvalid)
			return
		}
		status, err := comm.Recv(ctx, world, dst, 0, 0, to.layout)
		if !recvFits || to.repeats() {
			require.ErrorIs(t, err, comm.ErrInvalid)
			dst, status, err = comm.RecvNew[T](ctx, world, 0, 0)
			to.indexes = make([]int, len(dst))
			for i := range dst {
				to.indexes[i] = i
			}
		}
		require.NoError(t, comm.WaitAll(ctx, send))
		require.Equal(t, len(from.indexes), comm.Count[T](status))

		want := make([]T, len(dst))
		if len(from.indexes) > len(to.indexes) {
			require.ErrorIs(t, err, comm.ErrTruncated)
			for _, i := range to.indexes {
				want[i] = dst[i] // unspecified
			}
		} else {
			require.NoError(t, err)
			for k, i := range from.indexes {
				want[to.indexes[k]] = src[i]
			}
		}
		require.Equal(t, want, dst)
	}
	for seed := range uint64(scaled(5000)) {
		property(rand.New(rand.NewPCG(seed, 0)))
	}
}

func TestLayoutsAgainstAModel(t *testing.T) {
	job := joinJob(t, fabrics()[0])
	defer func() { assert.NoError(t, job.Close(t.Context())) }()
	checkLayouts(t, job.World(), func(i int) byte { return byte(i) })
	checkLayouts(t, job.World(), func(i int) float32 { return float32(i) / 3 })
	checkLayouts(t, job.World(), func(i int) float64 { return float64(i) / 3 })
	checkLayouts(t, job.World(), func(i int) [3]byte { return [3]byte{byte(i), 1, byte(-i)} })
}

// The program changes the columns in between while the transfer is under way.
func TestLayoutTouchesOnlyWhatItSelects(t *testing.T) {
	const rows = largeSize / 8
	everywhere(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		grid, peer := make([]int, 3*rows), 1-world.Rank()
		for i := range rows {
			grid[3*i] = 2*i + world.Rank()
		}
		recv := comm.Irecv(world, grid, peer, 0, comm.Subarray([]int{rows, 3}, []int{rows, 1}, []int{0, 2}))
		send := comm.Isend(world, grid, peer, 0, comm.Strided(rows, 1, 3))
		for i := range rows {
			grid[3*i+1] = -1
		}
		require.NoError(t, comm.WaitAll(ctx, recv, send))
		for i := range rows {
			if row := [3]int(grid[3*i:]); row != [3]int{2*i + world.Rank(), -1, 2*i + peer} {
				t.Fatalf("row %d is %v", i, row)
			}
		}
	})
}

func TestLayoutTakesPartOfAnElement(t *testing.T) {
	runLocal(t, fabrics()[0], 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		send, buf := comm.Isend(world, []byte("abcdefghij"), 0, 0), make([][8]byte, 5)
		_, err := comm.Recv(ctx, world, buf, 0, 0, comm.Strided(3, 1, 2))
		require.NoError(t, errors.Join(err, comm.WaitAll(ctx, send)))
		require.Equal(t, [][8]byte{[8]byte([]byte("abcdefgh")), {}, {'i', 'j'}, {}, {}}, buf)
	})
}

func TestBadLayouts(t *testing.T) {
	const huge = math.MaxInt
	runLocal(t, fabrics()[0], 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for i, layout := range []*comm.Layout{
			comm.Strided(-1, 1, 1), comm.Strided(1, -1, 1), comm.Strided(2, 1, -1),
			comm.Strided(huge, huge, huge), comm.Strided(3, 1, huge/2+1), comm.Strided(huge, 1, 0),
			comm.Indexed([]int{0}, nil), comm.Indexed([]int{-1}, []int{1}), comm.Indexed([]int{0}, []int{-1}),
			comm.Indexed([]int{huge}, []int{huge}),
			comm.Subarray(nil, nil, nil), comm.Subarray([]int{2, 2}, []int{1}, []int{0, 0}),
			comm.Subarray([]int{2}, []int{2}, []int{1}), comm.Subarray([]int{2}, []int{1}, []int{-1}),
			comm.Subarray([]int{-2}, []int{0}, []int{0}), comm.Subarray([]int{huge, huge}, []int{2, 1}, []int{1, 0}),
		} {
			buf := make([]int32, 8)
			require.ErrorIs(t, comm.Send(ctx, world, buf, 0, 0, layout), comm.ErrInvalid, "layout %d", i)
			require.ErrorIs(t, comm.RecvInit(world, buf, 0, 0, layout).Start(), comm.ErrInvalid, "layout %d", i)
		}
	})
}

func TestLenAndRunsAgainstAModel(t *testing.T) {
	for seed := range uint64(scaled(5000)) {
		want := drawSelection(rand.New(rand.NewPCG(seed, 0)))
		require.Equal(t, len(want.indexes), want.layout.Len())
		var got selection
		end := -1
		for offset, length := range want.layout.Runs() {
			require.Positive(t, length)
			require.NotEqual(t, end, offset, "seed %d: runs that touch are not joined", seed)
			got.take(offset, length)
			end = offset + length
		}
		require.Equal(t, want.indexes, got.indexes, "seed %d", seed)
		for range want.layout.Runs() {
			break // which panics if the iterator goes on
		}
	}
	for _, empty := range []*comm.Layout{nil, {}, comm.Strided(-1, 1, 1), comm.Indexed([]int{0, -1}, []int{1, 1})} {
		require.Zero(t, empty.Len())
		require.Empty(t, maps.Collect(empty.Runs()))
	}
}
