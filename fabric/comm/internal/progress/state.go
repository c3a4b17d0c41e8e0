package progress

// The invariant: whenever the lock is free and the driver has not stopped, a
// goroutine is polling, the timer is running, or the fabric is armed. So whatever
// arrives is served, whether or not the program calls again.
//
//	From            To        When
//	timed           polling   a waiter starts to spin
//	polling         timed     it stops
//	timed           serving   the timer expires
//	serving         armed     the background goroutine has armed the fabric
//	timed           armed     a lone waiter has, and goes to sleep
//	armed           serving   the fabric calls Wake
//	serving, armed  timed     Lock
//	any             stopped   Stop
//
// Starting an Op or polling may disarm the fabric, and any holder of the lock may
// do either. So every goroutine but the background one takes the lock by Lock,
// also after a yield or a sleep, and Lock starts the timer if it is off. The
// functions here make every transition.

import "time"

// A state says who will poll the fabric next.
type state uint8

const (
	// timed: the timer runs, and the background goroutine polls when it expires.
	// The fabric is armed as well if a goroutine sleeps.
	timed state = iota
	// polling: a waiter polls. The timer runs too, so that the waiter can leave
	// at no cost.
	polling
	// serving: the background goroutine polls, and the timer is off.
	serving
	// armed: the fabric will wake the background goroutine, and the timer is off.
	armed
	// stopped: the fabric is not called again.
	stopped
)

func (s state) String() string {
	return [...]string{"timed", "polling", "serving", "armed", "stopped"}[s]
}

// takeover is the longest that the fabric goes unpolled and unarmed. It is not armed
// sooner, because an armed fabric costs a sender a system call. On a crowded host ranks
// wait longer than that for a core, and all of them pay for each one's timer.
const takeover, crowdedTakeover = 1250 * time.Microsecond, 4 * time.Millisecond

// becomeTimed is a caller's taking the lock while the timer is off.
func (d *Driver) becomeTimed() {
	d.state = timed
	d.lock.state.And(^timerOff)
	now := clock()
	if now-d.timerSet > d.takeover {
		d.spare.since = now
	}
	d.setTimer(now)
	d.interval, d.nextCheck = checkInterval{last: now}, d.work
}

// becomeIdle is a lone waiter's going to sleep. It arms the fabric itself, which spares
// the rank being woken by the timer only to do that.
func (d *Driver) becomeIdle() {
	if d.state != timed || d.spare.occupied {
		d.arm()
		return
	}
	if d.arm() {
		d.state = armed
		d.lock.state.Or(timerOff)
		d.timer.Stop()
	}
}

// becomePolling reports whether the caller, a waiter, is now the one that polls.
func (d *Driver) becomePolling() bool {
	if d.state != timed {
		return false
	}
	d.state = polling
	return true
}

// stopPolling undoes becomePolling.
func (d *Driver) stopPolling() {
	if d.state == polling { // or it has stopped meanwhile
		d.state = timed
	}
}

// becomeServing is the background goroutine's taking the lock, perhaps because the timer
// has expired. A timer that still runs is left to do so.
func (d *Driver) becomeServing(expired bool) {
	switch {
	case d.state == polling && expired:
		d.setTimer(clock())
	case d.state == timed && expired, d.state == armed:
		d.state = serving
		d.lock.state.Or(timerOff)
	}
}

// becomeArmed reports whether the background goroutine has armed the fabric, and may
// sleep.
func (d *Driver) becomeArmed() bool {
	if !d.fabric.Arm() {
		return false
	}
	d.polled = false
	if d.state == serving { // or a caller has started the timer
		d.state = armed
	}
	return true
}

// Stop ends all use of the fabric. Wait then only sleeps.
func (d *Driver) Stop() {
	d.state = stopped
	d.lock.state.And(^timerOff)
	d.Wake()
}

// needsPoller reports whether the fabric is in use and no waiter polls it.
func (d *Driver) needsPoller() bool { return d.state != polling && d.state != stopped }

// needsBackground is needsPoller, unless the program is polling for itself under the
// timer. Arming the fabric then would only have its next message wake the background
// goroutine again.
func (d *Driver) needsBackground() bool {
	return d.needsPoller() && (d.state != timed || !d.polled || d.sleepers > 0)
}
