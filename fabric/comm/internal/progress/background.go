package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

// linger is how long the background goroutine polls on for a peer that asks one
// thing after another. That time comes out of the program's computing, so it lingers
// only when it has been woken within that time of its last work.
const linger = 100 * time.Microsecond

// background is the state of the goroutine that polls while the program does not.
type background struct {
	wake    chan struct{}
	running sync.WaitGroup
	expired atomic.Bool // the timer has, and the goroutine has yet to act on it

	lastServed time.Duration // the clock when it last found work
}

// Wake is the fabric's [fabric.Config.Wake].
func (d *Driver) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// expire is the timer's callback.
func (d *Driver) expire() {
	d.expired.Store(true)
	d.Wake()
}

// attend is the background goroutine. It alone takes the lock without Lock, since it
// arms the fabric before it sleeps, and so needs no timer.
func (d *Driver) attend() {
	for running := true; running; {
		<-d.wake
		d.lock.take()
		expired := d.expired.Swap(false)
		if expired {
			d.pollingEnded(clock())
			d.leftToTheTimer()
		}
		d.becomeServing(expired)
		d.serve()
		running = d.state != stopped
		d.Unlock()
	}
}

// serve polls until the fabric is idle and armed, or the program takes over. Unless it
// lingers, it tries to arm after every poll: shm would otherwise have it help to copy a
// large message, which the receiver can do alone, on the program's time.
func (d *Driver) serve() {
	lingers := d.cfg.Sharing != OversubscribedProcess && clock()-d.lastServed < linger
	d.roused = false
	for d.needsBackground() {
		worked := d.stepInBackground()
		switch {
		case d.roused:
			// That goroutine may need this processor, and will poll for itself.
			if d.becomeArmed() {
				return
			}
			lingers = false
			d.yieldInBackground()
		case worked && lingers:
		case lingers && clock()-d.lastServed < min(linger, d.cfg.Spin) && !d.lock.wanted():
			// Yielding to goroutines would lose the processor to the
			// program's computing for a whole time slice.
			if d.cfg.Sharing == OversubscribedHost {
				host.Yield()
			}
		case d.becomeArmed():
			return
		}
		if d.lock.wanted() {
			d.yieldInBackground()
		}
	}
}

// stepInBackground is step, but does not count as the program's polling.
func (d *Driver) stepInBackground() bool {
	d.owed = 0
	if !d.fabric.Progress() {
		return false
	}
	d.work++
	d.lastServed = clock()
	d.Broadcast(&d.Activity)
	return true
}

func (d *Driver) yieldInBackground() {
	d.roused, d.mustYield = false, false
	d.Unlock()
	runtime.Gosched()
	d.lock.take()
	d.becomeServing(false) // a waiter may have armed the fabric meanwhile
}
