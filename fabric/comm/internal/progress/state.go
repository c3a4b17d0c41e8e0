package progress

// The invariant: from Start until Stop, whenever the lock is free, a goroutine is
// polling, the timer is running, or the fabric is armed. Each state names the one that
// the driver relies on, and the functions in this file make every transition.
//
//	From            To        When                                          By
//	timed           polling   a waiter starts to poll                       becomePolling
//	polling         timed     that waiter finishes, or is about to sleep    stopPolling
//	timed           serving   the timer expires                             becomeServing
//	serving         armed     the background goroutine arms the fabric      becomeArmed
//	timed           armed     the only sleeper arms the fabric              armBeforeSleep
//	armed           serving   the fabric calls Wake                         becomeServing
//	serving, armed  timed     any other goroutine takes the lock            becomeTimed
//	any             stopped   the job closes                                Stop
//
// The danger is a fabric that is disarmed while the timer is off, since nobody would
// ever poll it again. Starting an Op or polling may disarm the fabric, and any holder
// of the lock may do either. So every goroutine but the background one takes the lock
// by Lock, also after a yield or a sleep, and Lock starts the timer if it is off. Lock
// learns that from the bit timerOff in the lock's word, which is set in exactly the
// states serving and armed. The background goroutine needs no timer, because it goes
// to sleep only when it has armed the fabric, or another goroutine has started the
// timer.

import "time"

// A state says who will poll the fabric next.
type state uint8

const (
	// timed: the timer runs, and the background goroutine polls when it expires. If a
	// goroutine sleeps and is not parked, the fabric is armed as well, so that the
	// sleeper's message need not wait for the timer.
	timed state = iota
	// polling: a waiter polls. The timer runs too, so that the waiter seldom needs to set it
	// on its way out.
	polling
	// serving: the background goroutine polls, and the timer is off.
	serving
	// armed: the fabric will wake the background goroutine, and the timer is off.
	armed
	// stopped: the fabric is not called again.
	stopped
)

// The takeover time is what the timer is set to, and so the longest that the fabric
// goes unpolled and unarmed. The fabric is not armed sooner, because a peer pays a
// system call to send to an armed fabric. On an oversubscribed host, ranks wait longer
// than the usual time for a core, and all of them pay for each one's timer.
const (
	usualTakeover          = 1250 * time.Microsecond
	oversubscribedTakeover = 4 * time.Millisecond
	// extendedTakeover holds only in the state polling: see extendTimer.
	extendedTakeover = 50 * time.Millisecond
)

// becomeTimed starts the timer, for a goroutine that has taken the lock and found the
// timer off.
func (d *Driver) becomeTimed() {
	d.state = timed
	d.lock.word.And(^timerOff)
	now := clock()
	if now-d.timerSetAt > d.takeover {
		d.spare.pollingSince = now
	}
	d.setTimer(now)
	d.interval = checkInterval{last: now}
	d.nextCheck = d.work
}

// becomePolling makes the caller, a waiter, the goroutine that polls. It reports false
// if another waiter polls already, or the driver has stopped.
func (d *Driver) becomePolling() bool {
	if d.state != timed {
		return false
	}
	d.state = polling
	return true
}

// stopPolling undoes becomePolling, unless the driver has stopped meanwhile.
func (d *Driver) stopPolling() {
	if d.state != polling {
		return
	}
	d.state = timed
	if d.takeover == extendedTakeover {
		d.takeover = oversubscribedTakeover
		d.setTimer(clock())
	}
}

// becomeServing is called by the background goroutine whenever it has taken the lock.
// That goroutine becomes the poller if the timer has expired or the fabric was armed,
// and a timer that still runs is left to do so. If the timer has expired while a waiter
// polls, it is set again, because the waiter counts on it when it leaves.
func (d *Driver) becomeServing(timerExpired bool) {
	switch {
	case d.state == polling && timerExpired:
		d.setTimer(clock())
	case d.state == timed && timerExpired, d.state == armed:
		d.state = serving
		d.lock.word.Or(timerOff)
	}
}

// becomeArmed tries to arm the fabric for the background goroutine, and reports whether
// that goroutine may sleep. A timer that another goroutine has started runs on.
func (d *Driver) becomeArmed() bool {
	if !d.inBackground(d.fabric.Arm) {
		return false
	}
	d.programPolled = false
	if d.state == serving {
		d.state = armed
	}
	return true
}

// armBeforeSleep arms the fabric for a waiter that is about to sleep. The only sleeper
// also stops the timer, which would wake the rank just to arm the fabric again. A timer
// that occupies the spare processor is left to expire, which frees that processor.
func (d *Driver) armBeforeSleep() {
	mayStopTimer := d.sleepers == 1 && d.state == timed && !d.spare.occupied
	if d.arm() && mayStopTimer {
		d.state = armed
		d.lock.word.Or(timerOff)
		d.timer.Stop()
	}
}

// Stop ends all use of the fabric. Wait then only sleeps.
func (d *Driver) Stop() {
	d.state = stopped
	d.lock.word.And(^timerOff)
	d.Wake()
}

// arm arms the fabric, so that the next arrival need not wait for the timer, and reports
// whether it has. It changes no state. It does nothing while a waiter polls, and if the
// fabric refuses because it has work, arm wakes the background goroutine for that.
func (d *Driver) arm() bool {
	if !d.needsPoller() {
		return false
	}
	d.programPolled = false
	if d.fabric.Arm() {
		return true
	}
	d.Wake()
	return false
}

func (d *Driver) timerRuns() bool { return d.state == timed || d.state == polling }

// needsPoller reports whether the fabric is in use and no waiter polls it.
func (d *Driver) needsPoller() bool { return d.state != polling && d.state != stopped }

// needsBackground reports whether the background goroutine should poll. It should not
// while the timer runs, no sleeper needs it, and the program polls for itself: arming
// the fabric then would only have the next message wake the background goroutine again.
func (d *Driver) needsBackground() bool {
	return d.needsPoller() && (d.state != timed || !d.programPolled || d.sleepersNeedArming())
}
