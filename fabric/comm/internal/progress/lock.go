package progress

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/host"
)

// A lock is a mutex with two things that sync.Mutex lacks. Its holder can see that
// others want it, so a poller knows when to let go. And its word has bits for the timer,
// so the one atomic instruction of an uncontended Lock also checks that the timer runs.
type lock struct {
	word  atomic.Int32
	queue sync.Mutex    // contenders line up here, and only its holder tries for the lock
	freed chan struct{} // tells that contender to try again
}

// The parts of a lock's word.
const (
	held      = 1 << iota
	timerOff  // the driver is serving or armed, so Lock must start the timer
	starving  // the first contender has waited long, so newcomers queue behind it
	contender // the unit in which the middle bits count contenders

	// expiryDue says that the timer has expired while the lock was held. It lies above the
	// contenders, so that Unlock tests for both at once.
	expiryDue = 1 << 30
)

const (
	// triesPerSleep is how often a contender tries before it sleeps. Most holders are
	// about to let go.
	triesPerSleep = 64
	// starvingSleeps is how often it sleeps before it is starving. Until then a newcomer
	// may take the lock, which is far faster than waking a goroutine for every turn.
	starvingSleeps = 4
)

func newLock() lock { return lock{freed: make(chan struct{}, 1)} }

// Lock takes the lock, and starts the timer if it is off. Lock and Unlock are just within
// the compiler's budget for inlining: check with -gcflags=-m after any change.
func (d *Driver) Lock() {
	if !d.lock.word.CompareAndSwap(0, held) {
		d.lockSlow()
	}
}

// lockSlow is Lock when the lock is contended or the timer is off.
func (d *Driver) lockSlow() {
	sleptOn := d.lock.acquire()
	if d.lock.word.Load()&timerOff == 0 {
		return
	}
	d.becomeTimed()
	if d.keepsCore() { // the holder was the background goroutine, whose thread may have run this one
		host.ReturnTo(sleptOn)
	}
}

// Unlock releases the lock.
func (d *Driver) Unlock() {
	if d.lock.word.Add(-held) >= contender {
		d.unlockSlow()
	}
}

// unlockSlow wakes those who have been waiting for the lock's release.
func (d *Driver) unlockSlow() {
	if d.lock.word.And(^expiryDue)&expiryDue != 0 {
		d.Wake()
	}
	if d.lock.wanted() {
		signal(d.lock.freed)
	}
}

// deferExpiry leaves the timer's expiry to the holder's Unlock. It reports false if there
// is no holder.
func (l *lock) deferExpiry() bool {
	for {
		word := l.word.Load()
		if word&held == 0 {
			return false
		}
		if l.word.CompareAndSwap(word, word|expiryDue) {
			return true
		}
	}
}

func (l *lock) expiryDeferred() bool { return l.word.Load()&expiryDue != 0 }

// acquire takes the lock, whatever the bit timerOff says. It returns the core on which the caller
// went to sleep, if it had to.
func (l *lock) acquire() (sleptOn int) {
	sleptOn = host.NoCore
	if l.word.Load()&starving == 0 && l.tryAcquire() {
		return sleptOn
	}
	l.word.Add(contender)
	l.queue.Lock()
	for tries := 1; !l.tryAcquire(); tries++ {
		if tries == triesPerSleep*starvingSleeps {
			l.word.Or(starving)
		}
		if tries == triesPerSleep {
			sleptOn = host.Core()
		}
		if tries%triesPerSleep == 0 {
			<-l.freed
		}
	}
	l.word.And(^starving)
	l.queue.Unlock()
	l.word.Add(-contender)
	return sleptOn
}

func (l *lock) tryAcquire() bool { return l.word.Load()&held == 0 && l.word.Or(held)&held == 0 }

// wanted reports whether a goroutine is waiting for the lock.
func (l *lock) wanted() bool { return l.word.Load()&^expiryDue >= contender }

// signal leaves a wake-up in a channel of capacity 1, unless one is there already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
