// Package gate lets many goroutines use a resource without a lock, and lets its
// owner wait until they have all stopped. A window uses it to unmap memory that puts and
// gets touch directly.
package gate

import (
	"math"
	"sync/atomic"
	"time"
)

// A Gate counts the goroutines that are using a resource. Its zero value is open, and
// all its methods are safe for concurrent use.
type Gate struct {
	// The fields share a word, so that LeaveCounted is one atomic instruction:
	//
	//	visits:32 closed:1 users:31       (bits)
	state atomic.Uint64
}

const (
	closed = 1 << 31
	users  = closed - 1
	visit  = 1 << 32
)

// Enter reports whether the gate is open. If so, the caller must call Leave or
// LeaveCounted, and must not block before it does.
func (g *Gate) Enter() bool {
	if g.state.Add(1)&closed == 0 {
		return true
	}
	g.Leave()
	return false
}

// Leave ends an Enter. It is also a memory fence.
func (g *Gate) Leave() { g.state.Add(math.MaxUint64) }

// LeaveCounted is Leave, and returns how many calls of LeaveCounted there have been.
func (g *Gate) LeaveCounted() uint32 { return uint32(g.state.Add(visit-1) / visit) }

// Closed reports whether Close has been called.
func (g *Gate) Closed() bool { return g.state.Load()&closed != 0 }

// Close refuses new users.
func (g *Gate) Close() { g.state.Or(closed) }

// Drain closes the gate and waits for its users to leave.
func (g *Gate) Drain() {
	g.Close()
	for g.state.Load()&users != 0 {
		time.Sleep(time.Microsecond)
	}
}
