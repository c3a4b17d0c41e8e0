package progress

// The timer expires only when the program has stopped polling, because a program that
// polls keeps setting it back. A timer that ticked would take a core from such a rank
// every time.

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
	d.timerSet = now
	d.timer.Set(d.takeover)
}

// postpone follows a caller's poll. It sets the timer back if that might expire before the
// next two. Setting it costs a virtual machine several microseconds.
func (d *Driver) postpone(now time.Duration) {
	margin := min(2*max(now-d.lastPoll, checkTime), d.takeover/2)
	d.lastPoll = now
	if now-d.timerSet < d.takeover-margin || d.state != timed && d.state != polling {
		return
	}
	d.setTimer(now)
	d.pollingGoesOn(now)

	// Go's monitor preempts a goroutine that has run for 10 ms. If that is then inside
	// C, the monitor takes its processor away, and goes back to waking every 20 µs for
	// a while, on a core that a rank wants. On UCX that takes a tenth of the speed.
	d.mustYield = d.mustYield || d.oneProcessor
}

// noteWork counts a caller's poll that has done something, or a wait that has finished,
// and now and then reads the clock.
func (d *Driver) noteWork() {
	d.work++
	if d.work > d.nextCheck {
		d.checkClock()
	}
}

//go:noinline
func (d *Driver) checkClock() {
	now := clock()
	d.nextCheck = d.work + uint64(d.interval.next(now))
	d.postpone(now)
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

// next takes a reading of the clock, and returns the polls until the one after.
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

// clock is cheaper than time.Now, which reads two. Tests replace it.
var clock = func() time.Duration { return time.Since(epoch) }
