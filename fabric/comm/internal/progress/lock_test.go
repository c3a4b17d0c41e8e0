package progress

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLockExcludesAndWakes(t *testing.T) {
	const goroutines, turns = 16, 2000
	d := &Driver{lock: newLock()}
	count := 0
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for turn := range turns {
				d.Lock()
				seen := count
				if turn%8 == 0 {
					runtime.Gosched() // so that the others find it held, and sleep
				}
				count = seen + 1
				d.Unlock()
			}
		})
	}
	wg.Wait()
	require.Equal(t, goroutines*turns, count)
	require.Zero(t, d.lock.word.Load())
}

func TestAnExpiryWaitsForTheHolderOfTheLock(t *testing.T) {
	d := &Driver{lock: newLock(), wake: make(chan struct{}, 1)}
	d.Lock()
	d.expire()
	require.Empty(t, d.wake)
	require.False(t, d.lock.wanted())
	d.Unlock()
	require.Len(t, d.wake, 1)
	require.Zero(t, d.lock.word.Load())

	<-d.wake
	d.expire()
	require.Len(t, d.wake, 1, "with no holder")
}
