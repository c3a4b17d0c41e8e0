package progress

// The background goroutine, which polls while the program does not.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

// lingerTime is how long the background goroutine polls on after its last work, for a
// peer that sends one request after another. That time comes out of the program's
// computing, so the goroutine lingers only if it was woken this soon after earlier work.
const lingerTime = 100 * time.Microsecond

// Wake wakes the background goroutine. It is the fabric's [fabric.Config.Wake], and may
// be called with or without the lock.
func (d *Driver) Wake() { signal(d.wake) }

// expire is the timer's callback, and runs without the lock. If the lock is held, the timer
// has expired in a long poll, as when a library copies megabytes. The background goroutine
// could only get in the poller's way then, so it is woken when the lock is released.
func (d *Driver) expire() {
	d.timerExpired.Store(true)
	if !d.lock.deferExpiry() {
		d.Wake()
	}
}

// runBackground is the background goroutine, and starts without the lock. It alone takes
// the lock by acquire, which unlike Lock does not start the timer.
func (d *Driver) runBackground() {
	for running := true; running; {
		<-d.wake
		d.lock.acquire()
		expired := d.timerExpired.Swap(false)
		wereParked, wakeUps := expired && d.sleepers > 0 && d.parking.parked, d.wakeUps
		if expired {
			d.parking.restart()
			d.noteSpareFreed(clock())
			d.burst.noteTimerExpired()
		}
		d.becomeServing(expired)
		d.serve()
		if wereParked {
			d.parking.adapt(d.wakeUps != wakeUps)
		}
		running = d.state != stopped
		d.Unlock()
	}
}

// serve polls until the fabric is idle and armed, or the program takes over. Unless it
// lingers, it tries to arm after every poll, since the program may be computing beside a sleeper.
func (d *Driver) serve() {
	lingers := d.cfg.Sharing != OversubscribedProcess && clock()-d.servedAt < lingerTime
	d.needsYield = false
	for d.needsBackground() {
		worked := d.pollInBackground()
		switch {
		case d.needsYield:
			// The poll has woken a goroutine, which may need this processor, and will
			// poll for itself.
			if d.becomeArmed() {
				return
			}
			lingers = false
			d.yieldInBackground()
		case worked && lingers:
			// More may follow at once.
		case lingers && clock()-d.servedAt < min(lingerTime, d.cfg.Spin) && !d.lock.wanted():
			// Yield to other ranks, but not to goroutines: the program's computing would
			// keep the processor for a whole time slice.
			if d.cfg.Sharing == OversubscribedHost {
				host.Yield()
			}
		default:
			if d.becomeArmed() {
				return
			}
		}
		if d.lock.wanted() {
			d.yieldInBackground()
		}
	}
}

// pollInBackground is like pollOnce, but does not count as the program's polling, and so
// never sets the timer back.
func (d *Driver) pollInBackground() bool {
	d.burst.deferred = 0
	if !d.inBackground(d.fabric.Progress) {
		return false
	}
	d.work++
	d.servedAt = clock()
	d.Broadcast(&d.Activity)
	return true
}

// inBackground makes a call of the fabric's for the background goroutine. If nobody waits, the time is
// the program's, so the fabric may not spend it on what a peer can do alone, or on what can wait.
func (d *Driver) inBackground(call func() bool) bool {
	if d.assistant != nil && d.sleepers == 0 {
		d.assistant.SetAssisting(false)
		defer d.assistant.SetAssisting(true)
	}
	return call()
}

// yieldInBackground releases the lock for a moment and lets other goroutines run.
func (d *Driver) yieldInBackground() {
	d.needsYield, d.runtimeNeedsYield = false, false
	d.Unlock()
	runtime.Gosched()
	d.lock.acquire()
	d.becomeServing(false) // a waiter may have armed the fabric meanwhile
}
