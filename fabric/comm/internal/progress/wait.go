package progress

// A wait goes through up to three stages:
//
//  1. The waiter spins for quickPolls, if it has the rank to itself. Most waits end
//     there. It holds the lock throughout, so the state stays timed.
//  2. pollUntil polls on, with pauses in which others may run, until Config.Spin has
//     passed without work, or only to the first pause if the fabric is dialing. Only one
//     waiter at a time does this, and the others skip it.
//  3. sleep blocks until a Broadcast, and then the waiter returns to stage 2.

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/report/waits"
)

const (
	// quickPolls is the spin count of the first stage, and outlasts the round trip of a
	// small message on any fabric. These polls count towards the first yield.
	quickPolls = 128
	// A wait for a condition outside the fabric looks at it outsideLooks times in that stage. It
	// polls for one look in looksPerPoll, since a poll takes far longer and would delay the look.
	outsideLooks, looksPerPoll = 2 * quickPolls, 8
	// spinBeforeYield is how long a waiter whose core seems free spins before it yields
	// that core, in case its peer has landed on the same one.
	spinBeforeYield = 20 * time.Microsecond
	// pausesBeforeSleep is how often a waiter in an oversubscribed process pauses in vain
	// before it sleeps. Sleeping and waking are cheap there.
	pausesBeforeSleep = 4
	// pausesPerGosched is the interval at which a waiter that yields to other processes
	// yields to its own process's goroutines too.
	pausesPerGosched = 8
)

// Wait returns nil once done reports true, or the context's error if that ends first. It
// calls done under the lock, which it may release in between. Whoever makes done true must
// Broadcast q. Wait calls describe only if ListWaits asks what it waits for.
func (d *Driver) Wait(ctx context.Context, q *Queue, done func() bool, describe func() waits.Wait) error {
	return d.WaitChecking(ctx, q, done, nil, describe)
}

// WaitChecking is Wait that calls beforeSleep before each sleep, unless that is nil. If that
// reports true, the wait is over.
func (d *Driver) WaitChecking(ctx context.Context, q *Queue, done, beforeSleep func() bool, describe func() waits.Wait) error {
	d.FlushDeferred()
	if done() && !d.runtimeNeedsYield {
		return nil
	}
	// This loop is kept bare, because every instruction after the last poll adds to a
	// message's latency. Nobody sleeps on Activity, so it needs none of pollOnce's
	// bookkeeping.
	if fastpath.On && d.undisturbed() {
		d.programPolled = true
		for polls := 0; polls < quickPolls && !d.lock.wanted(); polls++ {
			if !d.fabric.Progress() {
				continue
			}
			d.noteWork()
			if done() {
				return nil
			}
			if d.needsYield || d.runtimeNeedsYield {
				break
			}
		}
	}
	return d.waitSlow(ctx, q, done, beforeSleep, describe)
}

// WaitOutside is Wait for a condition that changes outside the fabric, as shared memory
// does. Before each sleep it calls beforeSleep, which must see that a [Condition] is
// watched that will Broadcast q.
func (d *Driver) WaitOutside(ctx context.Context, q *Queue, done, beforeSleep func() bool, describe func() waits.Wait) error {
	d.FlushDeferred()
	// Unlike Wait's loop, this one must call done after idle polls too. One loop for both
	// would add instructions to each of Wait's polls.
	if fastpath.On && d.undisturbed() {
		for looks := 0; looks < outsideLooks && !d.needsYield && !d.lock.wanted(); looks++ {
			if looks%looksPerPoll == 0 {
				d.pollOnce()
			}
			if done() {
				d.noteWork()
				return nil
			}
		}
	}
	return d.waitSlow(ctx, q, done, beforeSleep, describe)
}

// MaySpinAlone reports whether a caller may watch one word of shared memory for a moment before it
// waits, with the lock held and no polls. It then sees the word change sooner than a wait would.
func (d *Driver) MaySpinAlone() bool { return d.maySkipPolls() && d.maySpin() }

// MayYieldAlone takes the place of that where ranks share a core. It reports true if their turns have
// been short, and the caller is then to give the others one, by [host.Yield].
func (d *Driver) MayYieldAlone() bool { return d.maySkipPolls() && d.cpu.takeUntimed() }

// SharesCore reports whether the host has more ranks than cores. MayYieldAlone is false otherwise.
func (d *Driver) SharesCore() bool { return d.cpu.oversubscribed }

// maySkipPolls reports whether nothing in this process depends on the caller's polls, or on its lock.
func (d *Driver) maySkipPolls() bool {
	return fastpath.On && d.burst.deferred == 0 && d.alone() && !d.lock.wanted()
}

// undisturbed reports whether a waiter may spin, and is alone.
func (d *Driver) undisturbed() bool { return d.alone() && d.maySpin() }

// alone reports whether no other goroutine wants to run or waits, unless it is parked.
func (d *Driver) alone() bool {
	return !d.sleepersNeedArming() && d.Activity.Empty() && d.state == timed && !d.needsYield && !d.runtimeNeedsYield
}

// maySpin reports whether polling in vain keeps no other rank from running. Even on an
// oversubscribed host that is so while the other ranks sleep.
func (d *Driver) maySpin() bool {
	return d.cfg.Sharing != OversubscribedProcess && d.cpu.contention == 0 && d.cfg.Spin > 0
}

// A waiter is what one wait remembers between its pauses.
type waiter struct {
	start     time.Duration // the clock at the first pause or sleep, or zero before that
	idleSince time.Duration // the clock at the first of the pauses below
	resumedAt time.Duration // the clock when it began to poll on an oversubscribed core, if it has not paused since
	pauses    int           // pauses since the waiter last woke or found work
	listedIn  *waitList     // the last list to which it has added itself
}

// waitSlow alternates the second stage and the third.
func (d *Driver) waitSlow(ctx context.Context, q *Queue, done, beforeSleep func() bool, describe func() waits.Wait) (err error) {
	d.FlushDeferred()
	if d.runtimeNeedsYield {
		d.yield(d.collectorNeedsCore())
	}
	if done() {
		return nil
	}
	var w waiter
	d.waiters++
	for !d.pollUntil(ctx, &w, done) {
		if err = ctx.Err(); err != nil {
			break
		}
		if w.start == 0 {
			w.start = clock()
		}
		if d.listing != nil && d.listing != w.listedIn {
			w.listedIn = d.listing
			w.listedIn.add(describe(), w.start)
		}
		if beforeSleep != nil && beforeSleep() {
			break
		}
		d.sleep(ctx, q)
		if done() {
			break
		}
	}
	d.waiters--
	if err == nil {
		d.noteWork()
	}
	d.armForSleepers()
	return err
}

// pollUntil polls until done is true or it is time to sleep, and reports whether done is
// true. If another waiter polls, it is time to sleep at once.
func (d *Driver) pollUntil(ctx context.Context, w *waiter, done func() bool) bool {
	if !d.becomePolling() {
		return false
	}
	defer d.stopPolling()
	w.pauses, w.resumedAt = 0, d.cpu.startTurn()
	for polls := quickPolls + 1; ; polls++ {
		worked := d.pollOnce()
		if worked && w.resumedAt > 0 {
			d.cpu.noteWork(w.resumedAt)
		}
		if done() {
			return true
		}
		if worked {
			w.pauses = 0
		}
		yieldDue := d.needsYield || d.runtimeNeedsYield || d.lock.wanted() || polls%pollsPerYield == 0
		if !yieldDue && (worked || d.maySpin()) {
			continue
		}
		// Only the yields before the first pause go untimed, since Config.Spin counts from there.
		if !yieldDue && w.pauses == 0 && d.cpu.takeUntimed() {
			host.Yield()
			w.resumedAt = 0
			continue
		}
		if !d.pause(ctx, w, yieldDue, worked) {
			return done()
		}
	}
}

// pause lets others run between two polls, and reports whether polling on is still worth
// it. YieldDue says that other goroutines must get a turn, and worked that the last poll
// did something.
func (d *Driver) pause(ctx context.Context, w *waiter, yieldDue, worked bool) bool {
	now := clock()
	d.postponeTimer(now)
	if w.start == 0 {
		w.start = now
	}
	if w.pauses == 0 {
		w.idleSince = now
	}
	w.pauses++
	w.resumedAt = 0

	idle := now - w.idleSince
	ranksAreGoroutines := d.cfg.Sharing == OversubscribedProcess
	spunEnough := !worked && d.cpu.discountIdle(idle, now) >= d.cfg.Spin || ranksAreGoroutines && w.pauses > pausesBeforeSleep
	holdsUpDial := !worked && d.dialer != nil && d.dialer.Dialing()
	if ctx.Err() != nil || d.state == stopped || d.listing != nil || spunEnough || holdsUpDial {
		return false
	}
	if yieldDue || ranksAreGoroutines || w.pauses%pausesPerGosched == 0 {
		d.yield(false)
	}
	if worked || ranksAreGoroutines || d.maySpin() && idle < spinBeforeYield {
		return true
	}
	if d.cpu.contention > 0 { // a rank that has a core to itself is best left there
		d.home.visit(now)
	}
	if now < d.cpu.longTurnsUntil {
		d.extendTimer(now)
	}
	return d.cpu.yield(w)
}
