package ready_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/mxm/internal/ready"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newJob returns each rank's Barrier, and the addresses that they look up.
func newJob(t *testing.T, size int, patience time.Duration) (barriers []*ready.Barrier, addresses []liveness.Address) {
	addresses = make([]liveness.Address, size)
	lookUp := func(_ context.Context, rank int) (liveness.Address, error) { return addresses[rank], nil }
	for rank := range size {
		m, err := liveness.Listen(rank, size, []byte("the secret of the test"), func(int, liveness.Reason) {})
		require.NoError(t, err)
		b := ready.New(ready.Config{Rank: rank, Size: size, Monitor: m, LookUp: lookUp, Logger: slog.New(slog.DiscardHandler), Patience: patience})
		t.Cleanup(func() {
			quit(b)
			b.Stop()
		})
		addresses[rank], barriers = m.Address(), append(barriers, b)
	}
	return barriers, addresses
}

func quit(b *ready.Barrier) { b.Monitor.Close(func(int) liveness.Reason { return liveness.Quit }) }

// Some ranks go without entering, and one of the others enters late.
func TestNobodyPassesBeforeTheLastLivingRankEnters(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			size := 1 + rng.IntN(14)
			barriers, addresses := newJob(t, size, time.Hour)
			for _, b := range barriers {
				require.NoError(t, b.Monitor.Join(t.Context(), b.LookUp))
				for rank, a := range addresses {
					require.NoError(t, b.Monitor.Watch(t.Context(), rank, a))
				}
			}
			order, lost := rng.Perm(size), rng.IntN(size)
			for _, rank := range order[:lost] {
				quit(barriers[rank])
			}
			var lastHasEntered atomic.Bool
			var waiting sync.WaitGroup
			for i := lost; i < size; i++ {
				if i == size-1 {
					time.Sleep(50 * time.Millisecond) // for any other to pass too soon
					lastHasEntered.Store(true)
				}
				waiting.Go(func() {
					assert.NoError(t, barriers[order[i]].Wait(t.Context()))
					assert.True(t, lastHasEntered.Load())
				})
			}
			waiting.Wait()
		})
	}
}

// Rank 0 cannot ask rank 1, and so never reaches the level that rank 2 asks it for.
func TestARankOutOfReachIsGivenTime(t *testing.T) {
	const patience = 100 * time.Millisecond
	barriers, addresses := newJob(t, 4, patience)
	addresses[1].Socket += "-elsewhere"
	began := time.Now()
	var waiting sync.WaitGroup
	for _, rank := range []int{0, 2, 3} {
		waiting.Go(func() {
			assert.NoError(t, barriers[rank].Wait(t.Context()))
			assert.Greater(t, time.Since(began), patience)
		})
	}
	waiting.Wait()
}

func TestTheContextEndsTheWait(t *testing.T) {
	barriers, _ := newJob(t, 2, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, barriers[0].Wait(ctx), context.DeadlineExceeded)
}
