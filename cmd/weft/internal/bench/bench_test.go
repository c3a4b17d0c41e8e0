package bench

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func figuresOf(t *testing.T, ranks int, plan Plan) []Figure {
	var figures []Figure
	require.NoError(t, comm.Local(t.Context(), ranks, func(ctx context.Context, world *comm.Team) error {
		return plan.Run(ctx, world, func(_ Benchmark, f Figure) { figures = append(figures, f) })
	}))
	return figures
}

func TestEveryBenchmarkGivesFigures(t *testing.T) {
	for _, b := range All {
		t.Run(b.Name, func(t *testing.T) {
			sizes := []int{1, 5000}
			figures := figuresOf(t, 3, Plan{Benchmarks: []Benchmark{b}, Sizes: sizes, Time: time.Millisecond})
			require.Len(t, figures, len(b.figures(sizes)))
			for _, f := range figures {
				assert.Equal(t, b.Name, f.Benchmark)
				assert.False(t, math.IsInf(f.Value, 0))
				assert.True(t, f.Value > 0 || f.Value == 0 && f.Unit == "%", "%+v", f)
			}
		})
	}
}

func TestDefaultPlanSuitsTwoRanks(t *testing.T) {
	ran := map[string]bool{}
	for _, f := range figuresOf(t, 2, Plan{Sizes: []int{8}, Time: time.Nanosecond}) {
		ran[f.Benchmark] = true
	}
	assert.Len(t, ran, len(All)-1)
	assert.NotContains(t, ran, "idle")
}

func TestFigureSizes(t *testing.T) {
	for name, want := range map[string][]int{
		"latency": {1, 4, 9}, "allreduce": {8, 16}, "barrier": {0}, "goroutines": {1, 1, 1, 4, 4, 4, 9, 9, 9},
	} {
		found, err := Find(name)
		require.NoError(t, err)
		var got []int
		for _, f := range found[0].figures([]int{1, 4, 9}) {
			got = append(got, f.Bytes)
		}
		assert.Equal(t, want, got, name)
	}
}

func TestBadPlans(t *testing.T) {
	_, err := Find("latency,speed")
	assert.ErrorContains(t, err, `no benchmark "speed": there are latency, bandwidth`)

	found, err := Find("Rate, IDLE")
	require.NoError(t, err)
	assert.ErrorContains(t, Plan{Benchmarks: found, Time: 1}.Check(2), "idle needs more than 2 ranks")
	assert.ErrorContains(t, Plan{Time: 1}.Check(1), "at least 2 ranks")
	assert.ErrorContains(t, Plan{}.Check(2), "must be positive")
}

func TestNamesWithSizesAndTypes(t *testing.T) {
	found, err := Find("reduce/int64:16,Allreduce/INT64,reducescatter/int64:1K-2K,gather:64,scatter,bcast:3")
	require.NoError(t, err)
	for _, separate := range []bool{false, true} {
		var got []string
		for _, f := range figuresOf(t, 3, Plan{Benchmarks: found, Sizes: []int{8}, Time: time.Millisecond, Separate: separate}) {
			got = append(got, fmt.Sprint(f.Benchmark, " ", f.Bytes))
		}
		assert.Equal(t, []string{
			"reduce/int64 16", "allreduce/int64 8", "reducescatter/int64 1024", "reducescatter/int64 2048", "gather 64", "scatter 8", "bcast 3",
		}, got)
	}

	_, err = Find("bcast/int64")
	assert.ErrorContains(t, err, "bcast has no form for int64")
	_, err = Find("bcast:many")
	assert.ErrorContains(t, err, `benchmark bcast: "many"`)
}
