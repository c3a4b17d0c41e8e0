package gate_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/gate"
)

func TestDrainWaitsForThoseInside(t *testing.T) {
	var g gate.Gate
	require.True(t, g.Enter())
	require.False(t, g.Closed())

	var left atomic.Bool
	var drainer sync.WaitGroup
	drainer.Go(func() {
		g.Drain()
		assert.True(t, left.Load())
	})
	for !g.Closed() {
		runtime.Gosched()
	}
	require.False(t, g.Enter())
	left.Store(true)
	g.Leave()
	drainer.Wait()
	g.Drain() // may be repeated
}

func TestNobodyIsInsideAfterDrain(t *testing.T) {
	for range 100 {
		var g gate.Gate
		var users sync.WaitGroup
		resource := new(int)
		for range 3 {
			users.Go(func() {
				for g.Enter() {
					assert.NotNil(t, resource)
					g.Leave()
					runtime.Gosched()
				}
			})
		}
		runtime.Gosched()
		g.Drain()
		resource = nil
		users.Wait()
	}
}
