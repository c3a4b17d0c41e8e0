package bench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestMeasureAveragesWhatBatchesReport(t *testing.T) {
	var batches [3][]int
	require.NoError(t, comm.Local(t.Context(), len(batches), func(ctx context.Context, world *comm.Team) error {
		r := &rank{ctx: ctx, world: world, id: world.Rank(), budget: time.Nanosecond}
		mean, err := r.measure(2, func(n int) (time.Duration, error) {
			batches[r.id] = append(batches[r.id], n)
			if len(batches[r.id]) == 1 {
				return time.Hour, nil // the warm-up
			}
			for start := time.Now(); time.Since(start) == 0; { // the clock of Windows is coarse
			}
			return time.Duration(n) * 7 * time.Microsecond, nil
		})
		if r.id == 0 {
			assert.InDelta(t, 7, mean, 1e-9)
		}
		return err
	}))
	assert.Equal(t, batches[0], batches[1])
	assert.Empty(t, batches[2])
}
