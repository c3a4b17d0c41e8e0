package progress

import (
	"math/rand/v2"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// switchTime is less than any yield takes in which another process ran.
	switchTime = 2 * time.Microsecond
	// sharedYields is how many yields must find the core free, for each that has not,
	// before the waiter goes back to spinning. The kernel often gives a yielding
	// process another turn, so on a crowded host they add up, to crowdedYields.
	sharedYields, crowdedYields = 4, 64
	// sliceTime is more than a yield takes to a process that is only waiting,
	// and outrunSleeps how many waits sleep rather than yield after one that
	// took longer.
	sliceTime    = time.Millisecond
	outrunSleeps = 32

	// A rank moves after about moveYields yields in a row have found its core
	// shared. If that keeps happening the host is busy, and the time between moves
	// grows from the least to the most. On a crowded host it first looks whether a
	// core is idle, at least every lookTime.
	moveYields              = 16
	leastSettle, mostSettle = time.Millisecond, time.Second
	lookTime                = 50 * time.Millisecond
)

// A core is what a waiter knows of who else wants its core, which it learns by
// timing its yields.
type core struct {
	crowded bool
	doubt   int // the most that sharing can be
	sharing int // above zero while it seems to be shared
	outrun  int // above zero while it is shared with a process that computes

	streak int           // yields in a row that found it shared
	moved  time.Duration // the clock at the last move
	settle time.Duration // how long after that the next may be
}

func newCore(crowd Sharing) core {
	if crowd == OversubscribedHost {
		return core{crowded: true, doubt: crowdedYields, sharing: crowdedYields}
	}
	return core{doubt: sharedYields}
}

func (c *core) free() bool { return c.sharing == 0 }

// offer yields the core to other processes. It reports false if the waiter had
// better sleep.
func (c *core) offer() bool {
	if c.outrun > 0 {
		c.outrun--
		return false
	}
	before := clock()
	host.Yield()
	switch now := clock(); {
	case now-before > sliceTime:
		// A process that computes keeps the core for its whole time slice,
		// whereas the kernel would interrupt it for one that wakes.
		if !c.crowded {
			c.sharing = 0
		}
		if !c.move(now) {
			c.outrun = outrunSleeps
		}
	case now-before > switchTime:
		// It may be the peer, and only one of the two must leave.
		if c.sharing, c.streak = min(2*c.sharing+sharedYields, c.doubt), c.streak+1; c.streak > moveYields/2 && rand.IntN(moveYields/2) == 0 {
			c.move(now)
		}
	default:
		c.sharing, c.streak = max(c.sharing-1, 0), 0
	}
	return true
}

// move tries another core. The kernel is slow to part two processes that keep
// yielding to each other, and until it does each message costs a switch.
func (c *core) move(now time.Duration) bool {
	since := now - c.moved
	if since < c.settle {
		return false
	}
	if c.settle = min(2*c.settle, mostSettle); since > 4*c.settle {
		c.settle = leastSettle
	}
	if c.moved = now; c.crowded && !host.CoreToSpare() {
		c.settle = min(c.settle, lookTime)
		return false
	}
	host.Move()
	c.streak = 0
	return true
}
