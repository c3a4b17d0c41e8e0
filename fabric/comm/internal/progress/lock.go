package progress

import (
	"sync"
	"sync/atomic"
)

// A lock is a mutex whose holder can see that others want it, as a poller must,
// and which costs one inlined instruction each way when nobody does.
type lock struct {
	state atomic.Int32
	queue sync.Mutex    // the contender that holds it is next
	freed chan struct{} // tells that one to try again
}

// The parts of a lock's state.
const (
	held      = 1 << iota
	timerOff  // the driver is serving or armed, so Lock must start the timer
	starving  // the next contender has waited long, so newcomers queue behind it
	contender // the unit in which contenders are counted
)

const (
	// attempts is how often a contender tries before it sleeps. Most holders are about
	// to let go.
	attempts = 64
	// patience is how often it sleeps before it is starving. Until then a newcomer may
	// take the lock, which is far faster than waking a goroutine for every turn.
	patience = 4
)

// Lock takes the lock, to start an operation or wait for one.
func (d *Driver) Lock() {
	if !d.lock.state.CompareAndSwap(0, held) {
		d.lockSlowly()
	}
}

func (d *Driver) lockSlowly() {
	d.lock.take()
	if d.lock.state.Load()&timerOff != 0 {
		d.becomeTimed()
	}
}

// Unlock releases the lock.
func (d *Driver) Unlock() {
	if d.lock.state.Add(-held) >= contender {
		d.lock.announce()
	}
}

func (l *lock) take() {
	if l.state.Load()&starving == 0 && l.try() {
		return
	}
	l.state.Add(contender)
	l.queue.Lock()
	for tries := 1; !l.try(); tries++ {
		if tries == attempts*patience {
			l.state.Or(starving)
		}
		if tries%attempts == 0 {
			<-l.freed
		}
	}
	l.state.And(^starving)
	l.queue.Unlock()
	l.state.Add(-contender)
}

func (l *lock) try() bool { return l.state.Load()&held == 0 && l.state.Or(held)&held == 0 }

//go:noinline
func (l *lock) announce() {
	select {
	case l.freed <- struct{}{}:
	default:
	}
}

// wanted reports whether a goroutine is waiting for the lock.
func (l *lock) wanted() bool { return l.state.Load() >= contender }
