package progress

// The thread that runs the spare processor may share one core with the poller's. The
// kernel seldom switches between them before its next tick, so the poller yields the core
// when that thread has something short and urgent to do.

import (
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// collectionYields outlast the marking of a small heap, in a stream of messages.
	collectionYields = 20

	// parkTime is more than a thread takes to find that it has nothing to do. A yield that
	// takes longer has given the core to something that computes, so the poller backs off:
	// it skips the next minParkBackoff such yields, and four times as many at each
	// repetition, up to maxParkBackoff.
	parkTime                       = 200 * time.Microsecond
	minParkBackoff, maxParkBackoff = 4, 1024
)

// threadYields counts the poller's yields to the spare processor's thread.
type threadYields struct {
	forCollector int // yields that are still to be made for the garbage collector
	toSkip       int // calls of letSpareThreadPark that are still to do nothing
	backoff      int // what toSkip started from, or zero after a quick yield
}

// collectorNeedsCore reports whether the poller's next yield should be to the kernel, and
// counts that yield. A garbage collection starts by taking the spare processor from the
// timer, and marks on that processor's thread.
func (d *Driver) collectorNeedsCore() bool {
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

// letSpareThreadPark follows a sleep or a Gosched, either of which has Go wake a thread for
// the spare processor. Until that thread has run and parked again, it holds the processor,
// and perhaps no thread watches the timer. So the caller yields the core to it before the
// program can start to compute. The lock is released meanwhile.
func (d *Driver) letSpareThreadPark() {
	y := &d.yields
	if !d.spareIsFree() || d.cfg.Sharing != Dedicated {
		return
	}
	if y.toSkip > 0 {
		y.toSkip--
		return
	}
	d.Unlock()
	before := clock()
	host.Yield()
	took := clock() - before
	d.Lock()
	if took < parkTime {
		y.backoff = 0
		return
	}
	y.backoff = min(max(4*y.backoff, minParkBackoff), maxParkBackoff)
	y.toSkip = y.backoff
}

// keepsCore reports whether a goroutine that has let go of its thread should return to its core.
//
// It may resume on the spare processor's thread. The kernel puts that on any core that is idle, as
// that of a sleeping peer is, or else beside the peer that has woken this rank. The two ranks then
// take turns on one core for milliseconds, while the other is idle. If several goroutines wait,
// those on the spare thread are best left there.
func (d *Driver) keepsCore() bool {
	return d.spare.added && d.cfg.Sharing == Dedicated && d.waiters <= 1
}

// coreToKeep returns the core for [host.ReturnTo], or none unless keepsCore.
func (d *Driver) coreToKeep() int {
	if !d.keepsCore() {
		return host.NoCore
	}
	return host.Core()
}
