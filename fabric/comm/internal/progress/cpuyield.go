package progress

// Yielding the core to other processes. A waiter cannot ask the kernel who else wants its
// core, so it times its yields:
//
//	A yield takes        So the core is                          And the waiter
//	under switchTime     free                                    goes back to spinning
//	up to sliceTime      shared with a process that also waits   yields after every poll
//	longer               shared with a process that computes     backs off: it sleeps instead
//
// In the last two cases it also tries to migrate to another core. But ranks that copy long messages
// take long turns too. So it backs off only after two long yields in close succession, and never
// while it has been copying itself.
//
// After a switch of process all code and data are cold, and the timing costs a tenth of a short turn. So on
// an oversubscribed host, a yield that shows the others' turns to be short lets the next few go untimed.

import (
	"math/rand/v2"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// switchTime is less than any yield takes in which another process ran.
	switchTime = 2 * time.Microsecond
	// sliceTime is more than a yield takes to a few processes that are only waiting. Where
	// many ranks share the core each has a turn, and turnTime is more than that takes.
	sliceTime = time.Millisecond
	turnTime  = 500 * time.Microsecond
	// pollTurnTime is about as long as the turn of a rank that polls in vain.
	pollTurnTime = 5 * time.Microsecond

	// A waiter whose own polls have taken copyingTurn has been copying long messages. For copyingTime
	// after that it supposes that the other ranks on its core are too, however long a yield takes.
	copyingTurn = 100 * time.Microsecond
	copyingTime = 50 * time.Millisecond
	// Meanwhile it polls copyingSpins times as long before it sleeps, to outlast their copies. A rank that sleeps
	// wakes several threads, each of which interrupts a copy, and it often resumes on another core.
	copyingSpins = 16

	// After a yield that takes longTurns, others may outlast the driver's timer. That is supposed
	// for longTurnsMemory times as long as the yield took.
	longTurns       = oversubscribedTakeover / 8
	longTurnsMemory = 8

	// contentionStep is how many yields must find the core free, after one that has not,
	// before the waiter goes back to spinning. The kernel often gives a yielding process
	// another turn, so on an oversubscribed host a free core proves little, and the
	// number grows up to maxOversubscribedContention.
	contentionStep              = 4
	maxOversubscribedContention = 64

	// untimedYields is also how many time slices a waiter may lose before it notices a process that computes.
	untimedYields = 15

	// backoffSleeps is how many waits sleep rather than yield, after two yields that took
	// longer than sliceTime, with fewer than suspectYields to waiting processes in between.
	backoffSleeps = 32
	suspectYields = 16

	// A waiter migrates after about migrationYields yields in a row have found its core
	// shared. If that keeps happening the host is busy, and the interval between
	// migrations doubles from the minimum to the maximum. On an oversubscribed host a
	// waiter migrates only if some core is idle, which it checks at least every
	// idleCheckInterval.
	migrationYields      = 16
	minMigrationInterval = time.Millisecond
	maxMigrationInterval = time.Second
	idleCheckInterval    = 50 * time.Millisecond
)

// A cpuYielder yields a waiter's core, and remembers what those yields have shown.
type cpuYielder struct {
	oversubscribed bool // the host has more ranks than cores
	ranksPerCore   int  // if it has
	contention     int  // yields that must find the core free before it counts as free
	backoff        int  // waits that are still to sleep rather than yield
	suspicion      int  // yields to waiting processes before the last long one is forgotten
	sharedYields   int  // yields in a row that found the core shared
	untimed        int  // yields that may still be made without a look at the clock

	copyingUntil      time.Duration // the clock until which no yield counts as long
	longTurnsUntil    time.Duration // the clock until which a yield may outlast the driver's timer
	migratedAt        time.Duration // the clock at the last attempt to migrate
	migrationInterval time.Duration // how long after that the next may be
}

// yield offers the core to other processes, for a waiter. It reports false, and does not yield, if
// that one had better sleep.
func (c *cpuYielder) yield(w *waiter) bool {
	if c.backoff > 0 {
		c.backoff--
		return false
	}
	before := clock()
	host.Yield()
	now := clock()
	c.untimed = 0
	if c.oversubscribed && now-before > longTurns {
		c.longTurnsUntil = max(c.longTurnsUntil, now+longTurnsMemory*(now-before))
	}
	switch {
	case now-before > max(sliceTime, time.Duration(c.ranksPerCore)*turnTime) && before >= c.copyingUntil:
		// A process that computes keeps the core for its whole time slice after a
		// yield, whereas the kernel would interrupt it for a sleeper that wakes.
		if !c.oversubscribed {
			c.contention = 0
		}
		if !c.migrate(now) && c.suspicion > 0 {
			c.backoff = backoffSleeps
		}
		c.suspicion = suspectYields
	case now-before > switchTime:
		if c.oversubscribed {
			// The time in which other ranks have worked has not been spent on spinning.
			w.idleSince += max(now-before-time.Duration(c.ranksPerCore)*pollTurnTime, 0)
			c.contention = min(2*c.contention+contentionStep, maxOversubscribedContention)
			if now-before < copyingTurn && c.suspicion == 0 {
				c.untimed = untimedYields
			}
		} else {
			c.contention = contentionStep
		}
		c.suspicion = max(c.suspicion-1, 0)
		c.sharedYields++
		// The other process may be a rank that does the same, and only one of the two
		// must leave. Chance picks which.
		if c.sharedYields > migrationYields/2 && rand.IntN(migrationYields/2) == 0 {
			c.migrate(now)
		}
	default:
		c.contention = max(c.contention-1, 0)
		c.sharedYields = 0
	}
	if c.oversubscribed && c.migratedAt != now { // moving may have taken long
		w.resumedAt = now
	}
	return true
}

// takeUntimed counts a yield that the caller is to make, and reports true, unless it is time for a timed one.
func (c *cpuYielder) takeUntimed() bool {
	if c.untimed == 0 {
		return false
	}
	c.untimed--
	return true
}

// startTurn returns the clock for a waiter that begins to poll, or zero if its turn need not be timed.
func (c *cpuYielder) startTurn() time.Duration {
	if !c.oversubscribed || c.untimed > 0 {
		return 0
	}
	return clock()
}

// noteWork follows a poll that has done something, in a turn that began at resumedAt.
func (c *cpuYielder) noteWork(resumedAt time.Duration) {
	if now := clock(); now-resumedAt > copyingTurn {
		c.copyingUntil, c.backoff = now+copyingTime, 0
	}
}

// discountIdle returns how much of a waiter's idle time counts towards [Config.Spin].
func (c *cpuYielder) discountIdle(idle, now time.Duration) time.Duration {
	if now < c.copyingUntil && c.contention > 0 {
		return idle / copyingSpins
	}
	return idle
}

// migrate moves the thread to another core, unless it is too soon or no core is idle, and
// reports whether it has. The kernel is slow to part two processes that keep yielding to
// each other, and until it does each message costs a context switch.
func (c *cpuYielder) migrate(now time.Duration) bool {
	since := now - c.migratedAt
	if since < c.migrationInterval {
		return false
	}
	c.migratedAt = now
	c.migrationInterval = min(2*c.migrationInterval, maxMigrationInterval)
	if since > 4*c.migrationInterval {
		c.migrationInterval = minMigrationInterval
	}
	if c.oversubscribed && !host.CoreToSpare() {
		c.migrationInterval = min(c.migrationInterval, idleCheckInterval)
		return false
	}
	host.Move()
	c.sharedYields = 0
	return true
}
