package progress

// Single polls by the program's goroutines, and the yields between them.

import (
	"runtime"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// pollsPerYield is rare enough that yielding, and reading the clock and the context,
	// cost a poller nothing.
	pollsPerYield = 256
	// pollsPerCheck is how many idle polls Poll makes for each reading of the clock.
	pollsPerCheck = 16
	// allocationsPerYield is how many calls of NoteAllocation ask for one yield.
	allocationsPerYield = 3
)

// Poll polls once for a caller that does not wait. Such a caller is often in
// a loop, so now and then Poll releases the lock and lets others run.
func (d *Driver) Poll() {
	if d.pollOnce() {
		d.idlePolls = 0
		d.armForSleepers()
		return
	}
	d.idlePolls++
	if d.idlePolls%pollsPerCheck == 0 {
		d.postponeTimer(clock())
	}
	if d.cfg.Sharing != Dedicated || d.idlePolls%pollsPerYield == 0 {
		d.yield(d.cfg.Sharing == OversubscribedHost)
	}
	d.armForSleepers()
}

// PollIfDue takes the place of FlushDeferred at the end of a call that may have had no need to poll. Such
// calls then poll about once in checkTime. So a rank that is always the last to arrive still serves its
// other peers between its steps, and keeps the timer from expiring.
func (d *Driver) PollIfDue() {
	d.work++
	if d.work > d.nextCheck || d.burst.deferred > 0 {
		d.pollDue()
	}
}

// PollIsDue reports whether it is time for such a poll. A receive should then be posted first, or the poll
// would move a whole stream of messages to the unmatched queue.
func (d *Driver) PollIsDue() bool { return d.work >= d.nextCheck }

// pollDue is apart from PollIfDue so that the test there is inlined.
func (d *Driver) pollDue() {
	if d.burst.deferred > 0 {
		d.burst.immediate = 0
	}
	if !d.pollOnce() { // which notes only a poll that has done something
		d.noteWork()
	}
	if d.runtimeNeedsYield || d.needsYield && d.oneProcessor {
		d.yield(d.collectorNeedsCore())
	}
	d.armForSleepers()
}

// pollOnce polls for any goroutine but the background one, and reports whether the
// fabric did anything.
func (d *Driver) pollOnce() bool {
	d.burst.deferred = 0
	d.programPolled = true
	if d.state == stopped || !d.fabric.Progress() {
		return false
	}
	d.noteWork()
	d.Broadcast(&d.Activity)
	return true
}

// armForSleepers follows a goroutine's last poll. That poll may have disarmed the fabric,
// and sleepers should not have to wait for the timer.
func (d *Driver) armForSleepers() {
	if d.sleepersNeedArming() {
		d.arm()
	}
}

// NoteRunnable notes that a goroutine has been started or woken, so that the poller
// lets it run.
func (d *Driver) NoteRunnable() { d.needsYield = true }

// NoteAllocation notes that the caller has allocated memory for requests, and now and
// then has the next Wait yield to the garbage collector.
//
// With one processor, the collector marks only when this goroutine yields, and a
// stream of messages need never do so. Every pointer store then pays the write
// barrier for a third of the time.
func (d *Driver) NoteAllocation() {
	d.allocations++
	if d.oneProcessor && d.allocations%allocationsPerYield == 0 {
		d.runtimeNeedsYield = true
	}
}

// yield releases the lock for a moment and lets other goroutines run. With toKernel, it
// offers the core to other threads and processes too.
func (d *Driver) yield(toKernel bool) {
	// A free spare processor runs other goroutines without our help, so Gosched is then
	// only for one that is known to be waiting for us.
	reschedule := d.needsYield || d.lock.wanted() || !d.spareIsFree()
	d.needsYield, d.runtimeNeedsYield = false, false
	core := host.NoCore
	if reschedule && d.spareIsFree() {
		core = d.coreToKeep()
	}
	d.Unlock()
	if reschedule {
		runtime.Gosched()
		host.ReturnTo(core)
	}
	if toKernel {
		host.Yield()
	}
	d.Lock()
	if reschedule {
		d.letSpareThreadPark()
	}
}
