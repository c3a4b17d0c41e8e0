package locality_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/locality"
)

type countingStore struct {
	fabric.Bootstrap
	gets *atomic.Int64
}

func (s countingStore) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	s.gets.Add(1)
	return s.Bootstrap.Get(ctx, rank, key)
}

// The sessions of Local do not know the hosts, and so stand for any other Bootstrap.
func TestOneHostIsRightAndLinear(t *testing.T) {
	const n = 200
	for _, odd := range []int{-1, 0, 1, n - 1} { // the rank that is on another host
		var gets atomic.Int64
		var wg sync.WaitGroup
		for rank, s := range bootstrap.Local(n) {
			wg.Go(func() {
				cfg := fabric.Config{Rank: rank, Size: n, LocalSize: n, Bootstrap: countingStore{s, &gets}}
				one, err := locality.OneHost(t.Context(), cfg, fmt.Sprint(rank == odd))
				assert.NoError(t, err)
				assert.Equal(t, odd < 0, one)
			})
		}
		wg.Wait()
		assert.Less(t, gets.Load(), int64(3*n))
	}
}
