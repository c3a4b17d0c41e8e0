package progress

// The timer that hands polling over to the background goroutine. A program that polls
// keeps setting it back, so it expires only when the program has stopped. A timer that
// ticked instead would interrupt a polling rank at every tick.

import "time"

// A Timer calls the function that it was made with when it expires.
type Timer interface {
	// Set has the Timer expire once, after d, in place of any earlier setting.
	Set(d time.Duration)
	// Stop undoes Set. An expiry that is under way may still come.
	Stop()
	// Close releases the Timer.
	Close()
}

// NewGoTimer returns a Timer of the runtime's. It takes no descriptor, but may be
// a millisecond late.
func NewGoTimer(expire func()) (Timer, error) {
	t := time.AfterFunc(time.Hour, expire)
	t.Stop()
	return goTimer{t}, nil
}

type goTimer struct{ timer *time.Timer }

func (t goTimer) Set(d time.Duration) { t.timer.Reset(d) }
func (t goTimer) Stop()               { t.timer.Stop() }
func (t goTimer) Close()              { t.timer.Stop() }

func (d *Driver) setTimer(now time.Duration) {
	d.timerSetAt = now
	d.timer.Set(d.takeover)
}

// extendTimer is for a waiter on an oversubscribed host whose yields may outlast the timer. An expiry would
// wake threads for nothing, and the waiter would often resume on one of those, on another core. So the
// timer is set far ahead, until stopPolling.
func (d *Driver) extendTimer(now time.Duration) {
	if d.takeover != extendedTakeover && d.state == polling {
		d.takeover = extendedTakeover
		d.setTimer(now)
	}
}

// postponeTimer is called now and then while the program polls. Setting the timer costs a
// virtual machine several microseconds, so it is set back only if it might expire before
// the next two calls.
func (d *Driver) postponeTimer(now time.Duration) {
	margin := min(2*max(now-d.polledAt, checkTime), d.takeover/2)
	d.parking.notePolling(now - d.polledAt)
	d.polledAt = now
	if now-d.timerSetAt < d.takeover-margin || !d.timerRuns() {
		return
	}
	if d.lock.expiryDeferred() {
		return // polls outlast the timer, so it would only expire again
	}
	d.setTimer(now)
	d.occupySpareIfSteady(now)

	// Yield before Go's monitor preempts this goroutine, as it would after 10 ms. If the
	// goroutine is then inside C, the monitor takes its processor away, and goes back to
	// waking every 20 µs for a while, on a core that a rank wants. On UCX that takes a
	// tenth of the speed.
	d.runtimeNeedsYield = d.runtimeNeedsYield || d.oneProcessor
}

// noteWork counts one of the program's polls that did something, or a wait that has
// finished. Now and then it reads the clock, to postpone the timer.
func (d *Driver) noteWork() {
	d.work++
	if d.work > d.nextCheck {
		d.checkClock()
	}
}

// checkClock is kept out of line so that noteWork is inlined.
//
//go:noinline
func (d *Driver) checkClock() {
	now := clock()
	d.nextCheck = d.work + uint64(d.interval.next(now))
	d.postponeTimer(now)
}

// A checkInterval is how many polls to make before reading the clock again. It adapts,
// so that they take about checkTime.
type checkInterval struct {
	polls int
	last  time.Duration // the clock at the last reading
}

const (
	checkTime     = 100 * time.Microsecond
	maxCheckPolls = 256
)

// next takes a reading of the clock, and returns how many polls to make before the next.
func (c *checkInterval) next(now time.Duration) int {
	if took := now - c.last; took < checkTime {
		c.polls = min(2*c.polls+1, maxCheckPolls)
	} else {
		c.polls = int(time.Duration(c.polls) * checkTime / took)
	}
	c.last = now
	return c.polls
}

var epoch = time.Now()

// clock returns the monotonic time. It is cheaper than time.Now, which also reads the wall
// clock. Tests replace it.
var clock = func() time.Duration { return time.Since(epoch) }
