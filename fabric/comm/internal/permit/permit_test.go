package permit

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// share returns every member's entry for member 0's array. They span two words of a bitmap.
func share() []Array {
	const members = 70
	memory := make([]byte, Size(members))
	arrays := make([]Array, members)
	for self := range arrays {
		arrays[self] = New(memory, members, self).Array(0)
	}
	return arrays
}

// enter returns a lane on which the array may be updated, or nil.
func enter(a *Array) *Lane {
	lane := a.table.TakeLane()
	if lane != nil && !lane.Announce(a) {
		lane.Release()
		return nil
	}
	return lane
}

func enterWithNewPermit(t *testing.T, a *Array) *Lane {
	require.True(t, a.LockForAtomics())
	a.Unlock()
	lane := enter(a)
	require.NotNil(t, lane)
	return lane
}

func TestAPermitLastsUntilAVectorLoop(t *testing.T) {
	arrays := share()
	user, other := &arrays[69], &arrays[1]
	assert.Nil(t, enter(user))
	lane := enterWithNewPermit(t, user)
	assert.False(t, other.LockAlone(), "a use is under way")
	assert.False(t, other.LockAlone(), "it still is, though its permit has gone")
	elsewhere := other.table.Array(2)
	assert.True(t, elsewhere.LockAlone())
	lane.Release()

	require.True(t, other.LockAlone())
	assert.Nil(t, enter(user))
	assert.False(t, user.LockForAtomics())
	other.Unlock()
	assert.False(t, other.LockAlone(), "the one that waited goes first")
	assert.True(t, other.LockAlone(), "but only once")
}

func TestTheDeadHoldNothing(t *testing.T) {
	arrays := share()
	enterWithNewPermit(t, &arrays[1])
	require.True(t, arrays[1].LockForAtomics())
	survivor := &arrays[2]
	survivor.table.Forget(3)
	require.False(t, survivor.LockForAtomics())
	survivor.table.Forget(1)
	assert.True(t, survivor.LockAlone())
}

func TestAClosedTableHasNoLanes(t *testing.T) {
	table := share()[0].table
	table.Close()
	assert.Nil(t, table.TakeLane())
}

func TestNoUpdateIsLost(t *testing.T) {
	const goroutines, each = 3 * (lanes + 1), 2000
	var (
		arrays = share()
		count  int64
		wg     sync.WaitGroup
	)
	for g := range goroutines {
		wg.Go(func() {
			a, random := &arrays[g%3*34], rand.New(rand.NewPCG(1, uint64(g)))
			try := func() bool {
				if random.IntN(8) == 0 {
					if !a.LockAlone() {
						return false
					}
					defer a.Unlock()
					count++
					return true
				}
				if lane := enter(a); lane != nil {
					defer lane.Release()
				} else if a.LockForAtomics() {
					defer a.Unlock()
				} else {
					return false
				}
				atomic.AddInt64(&count, 1)
				return true
			}
			for range each {
				for !try() {
					runtime.Gosched()
				}
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, goroutines*each, count)
}
