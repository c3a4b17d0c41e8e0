package fifo_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/internal/fifo"
)

func TestAgreesWithSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q fifo.Queue[int]
		var model []int
		for next, action := range rapid.SliceOfN(rapid.IntRange(0, 4), 20, 200).Draw(t, "actions") {
			if action > 1 || len(model) == 0 {
				q.Push(next)
				model = append(model, next)
			} else {
				require.Equal(t, model[0], q.Front())
				require.Equal(t, model[0], q.Pop())
				model = model[1:]
			}
			require.Equal(t, len(model), q.Len())
		}
		for i, want := range model {
			require.Equal(t, want, *q.At(i))
		}
	})
}

func TestKeepsOnlySmallRings(t *testing.T) {
	var q fifo.Queue[int]
	allocations := func(burst int) float64 {
		return testing.AllocsPerRun(3, func() {
			for i := range burst {
				q.Push(i)
			}
			for range burst {
				q.Pop()
			}
		})
	}
	require.Zero(t, allocations(1000))
	require.NotZero(t, allocations(100_000))
}
