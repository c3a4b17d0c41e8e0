package progress

// Sleepers that are parked, as a server's goroutine is between requests. While a goroutine
// sleeps, every wait of another ends by arming the fabric, in case the program now goes off
// to compute. Then the peer pays a system call for its next message, which also wakes the
// background goroutine for nothing. So once the program has polled steadily for a while, and
// no sleeper has come or gone, the sleepers rely on those polls, with the timer behind them.

import "time"

const (
	// Polling is steady while the clock is read at least this often.
	steadyGap = 3 * checkTime

	// Sleepers count as parked after minParkDelay of steady polling. If one then has to wait
	// for the timer, the delay grows, up to maxParkDelay.
	minParkDelay = time.Millisecond
	maxParkDelay = 256 * time.Millisecond
)

// parking decides whether the sleepers are parked.
type parking struct {
	parked bool
	steady time.Duration // for how long the program has polled, with the same sleepers
	delay  time.Duration // how long it must do so
}

// notePolling follows each reading of the clock by a goroutine that polls. Gap is the time
// since the last.
func (p *parking) notePolling(gap time.Duration) {
	if gap > steadyGap {
		p.restart()
		return
	}
	p.steady += gap
	p.parked = p.steady >= p.delay
}

// restart has the fabric armed for the sleepers again, until another delay has passed.
func (p *parking) restart() { p.parked, p.steady = false, 0 }

// adapt follows the first polls after the timer has expired on parked sleepers. Late says that
// those polls have woken one.
func (p *parking) adapt(late bool) {
	if late {
		p.delay = min(4*p.delay, maxParkDelay)
	} else {
		p.delay = max(p.delay/2, minParkDelay)
	}
}

// sleepersNeedArming reports whether a goroutine sleeps that the program's own polls may not
// serve in time.
func (d *Driver) sleepersNeedArming() bool { return d.sleepers > 0 && !d.parking.parked }
