package progress

import (
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
)

const (
	// tick is how often the background goroutine looks whether the program
	// has stopped polling. It does not arm the fabric before then, since an
	// armed fabric costs each sender a system call.
	tick = time.Millisecond
	// linger is how long it polls on after serving a peer, who often asks
	// again at once.
	linger = 100 * time.Microsecond
)

type background struct {
	wake   chan struct{}
	exited chan struct{}

	timer   *time.Timer
	seen    uint64 // Driver.polls at the last tick
	stopped bool
}

// Start begins to drive a fabric.
func (d *Driver) Start(f fabric.Fabric) {
	d.fabric, d.timer = f, time.NewTimer(tick)
	go d.attend()
}

// Wake is the fabric's [fabric.Config.Wake].
func (d *Driver) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Stop ends all use of the fabric. Wait then only sleeps.
func (d *Driver) Stop() {
	d.stopped = true
	d.timer.Stop()
	d.Wake()
}

// Join waits for the background goroutine to end, after Stop.
func (d *Driver) Join() { <-d.exited }

func (d *Driver) startTicking() {
	d.lock.state.And(^dormant)
	if !d.stopped {
		d.timer.Reset(tick)
	}
}

// attend is the background goroutine.
func (d *Driver) attend() {
	defer close(d.exited)
	for stopped := false; !stopped; {
		ticked := false
		select {
		case <-d.wake:
		case <-d.timer.C:
			ticked = true
		}
		d.lock.take()
		if ticked && (d.polling || d.polls != d.seen) {
			d.seen = d.polls
			d.startTicking()
		} else {
			if ticked {
				d.lock.state.Or(dormant)
			}
			d.serve()
		}
		stopped = d.stopped
		d.Unlock()
	}
}

// serve polls until the fabric is idle and armed, or a waiter takes over.
func (d *Driver) serve() {
	var until time.Time
	d.roused = false
	for !d.polling && !d.stopped {
		switch worked := d.step(); {
		case d.roused:
			// That goroutine may need this processor, and will poll for itself.
			if d.fabric.Arm() {
				return
			}
			until = time.Time{}
			d.yield(false)
		case worked:
			if d.pace.Crowd != Goroutines {
				until = time.Now().Add(min(linger, d.pace.Spin))
			}
		case time.Now().Before(until) && !d.lock.wanted():
			// Yielding to goroutines would lose the processor to the
			// program's computing for a whole time slice.
			if d.pace.Crowd == Processes {
				host.Yield()
			}
		case d.fabric.Arm():
			return
		}
		if d.lock.wanted() {
			d.yield(false)
		}
	}
}
