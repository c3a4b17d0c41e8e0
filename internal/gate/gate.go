// Package gate lets many goroutines use a resource without a lock, and lets one
// know when they have all stopped. It imports only the standard library.
package gate

import (
	"math"
	"sync/atomic"
	"time"
)

// A Gate counts users. Its zero value is open.
type Gate struct {
	state atomic.Int64 // the count, and the sign bit once closed
}

// Enter reports whether the gate is open. If so, the caller must Leave, and
// must not block before it does.
func (g *Gate) Enter() bool {
	if g.state.Add(1) > 0 {
		return true
	}
	g.state.Add(-1)
	return false
}

// Leave ends an Enter. It is also a memory fence.
func (g *Gate) Leave() { g.state.Add(-1) }

// Closed reports whether Close has been called.
func (g *Gate) Closed() bool { return g.state.Load() < 0 }

// Close refuses new users.
func (g *Gate) Close() { g.state.Or(math.MinInt64) }

// Drain closes the gate and waits for its users to leave.
func (g *Gate) Drain() {
	for g.Close(); g.state.Load() != math.MinInt64; {
		time.Sleep(time.Microsecond)
	}
}
