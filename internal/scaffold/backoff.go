package scaffold

import "time"

// ShortestSleep is the least that a [Backoff] returns.
const ShortestSleep = 20 * time.Microsecond

// A Backoff spaces the polls of a library that has nothing to sleep on. Each sleep is a fraction
// of the time that the rank has been idle. So it adds little to any wait, and an idle rank costs
// almost nothing.
type Backoff struct {
	Divisor time.Duration // of the idle time
	Longest time.Duration

	idle      bool // nothing has happened since idleSince
	idleSince time.Time
}

// Reset records that something has happened. It does not read the clock.
func (b *Backoff) Reset() { b.idle = false }

// Next returns how long to sleep from now.
func (b *Backoff) Next(now time.Time) time.Duration {
	if !b.idle {
		b.idle, b.idleSince = true, now
	}
	return min(max(now.Sub(b.idleSince)/b.Divisor, ShortestSleep), b.Longest)
}
