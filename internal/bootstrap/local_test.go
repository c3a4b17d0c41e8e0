package bootstrap_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

func TestLocal(t *testing.T) {
	var ranks sync.WaitGroup
	for _, s := range bootstrap.Local(4) {
		ranks.Go(func() { exercise(t, s, "", 4) })
	}
	ranks.Wait()
	assert.NotEqual(t, bootstrap.Local(1)[0].Identity().Secret, bootstrap.Local(1)[0].Identity().Secret)
}

func TestLocalPutNeedsABarrier(t *testing.T) {
	s := bootstrap.Local(1)[0]
	require.NoError(t, s.Put(t.Context(), "k", nil))
	_, err := s.Get(t.Context(), 0, "k")
	assert.Error(t, err)
}

func TestLocalBarrierOfTenThousand(t *testing.T) {
	const n = 10_000
	var arrived [3]atomic.Int32
	var ranks sync.WaitGroup
	for _, s := range bootstrap.Local(n) {
		ranks.Go(func() {
			for round := range arrived {
				arrived[round].Add(1)
				assert.NoError(t, s.Barrier(t.Context()))
				assert.EqualValues(t, n, arrived[round].Load())
			}
		})
	}
	ranks.Wait()
}

func TestLocalRankCountsOnceInABarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bootstrap.Local(2)
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			require.ErrorIs(t, s[0].Barrier(ctx), context.DeadlineExceeded)
			cancel()
		}
		assert.NoError(t, s[1].Barrier(t.Context()))
	})
}
