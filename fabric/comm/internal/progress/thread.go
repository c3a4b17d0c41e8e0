package progress

// The spare processor's thread may share one core with the caller's. The kernel seldom
// switches between them before its next tick, so the caller yields when that thread has
// something short and urgent to do.

import (
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// collectionYields outlast the marking of a small heap, in a stream of messages.
	collectionYields = 20

	// parkTime is more than a thread takes to find that it has nothing to do. After a
	// yield that takes longer, between leastSkipped and mostSkipped are left out.
	parkTime                  = 200 * time.Microsecond
	leastSkipped, mostSkipped = 4, 1024
)

// threadYields counts those yields.
type threadYields struct {
	forCollector  int // that are still to be made
	skip, skipped int // calls of letThreadPark that are to do nothing, and how many last did
}

// mayBeCollecting reports whether a yield should let another thread have the core. A
// collection starts by taking the spare processor from the timer, and marks on that thread.
func (d *Driver) mayBeCollecting() bool {
	y := &d.yields
	if !d.spare.taken() {
		return false
	}
	if d.spare.timer.Interrupted() {
		y.forCollector = collectionYields
	}
	y.forCollector = max(y.forCollector-1, 0)
	return y.forCollector > 0
}

// letThreadPark follows a caller's sleep or Gosched, either of which has Go wake a thread
// for the spare processor. Until that thread has run, it holds the processor, and perhaps
// none watches the timer. So it gets the core before the program can start to compute.
// The lock is released meanwhile.
func (d *Driver) letThreadPark() {
	y := &d.yields
	if !d.spareIsFree() || d.cfg.Sharing != Dedicated {
		return
	}
	if y.skip > 0 {
		y.skip--
		return
	}
	d.Unlock()
	before := clock()
	host.Yield()
	took := clock() - before
	d.Lock()
	if took < parkTime {
		y.skipped = 0
		return
	}
	// Something computes on this core.
	y.skipped = min(max(4*y.skipped, leastSkipped), mostSkipped)
	y.skip = y.skipped
}
