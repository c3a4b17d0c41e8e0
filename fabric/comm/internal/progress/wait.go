package progress

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/report/waits"
)

const (
	// pollsPerYield is rare enough that yielding, and reading the clock and
	// the context, cost a waiter nothing.
	pollsPerYield = 256
	// quickPolls outlast the round trip of a small message on any fabric. They count
	// towards the first yield.
	quickPolls = 128
	// courtesy is how long a waiter with a core to itself spins before it
	// offers that core around, in case its peer has landed on the same one.
	courtesy = 20 * time.Microsecond
	// goroutineYields is how often a waiter yields among a crowd of
	// goroutines. Sleeping and waking are cheap there.
	goroutineYields = 4
	// processYields is how many times it yields to processes for each time
	// that it yields to goroutines.
	processYields = 8
)

// A Queue holds the goroutines that sleep until something changes. Its zero
// value is empty.
type Queue struct {
	first *sleeper
}

// Empty reports whether no goroutine sleeps in q.
func (q *Queue) Empty() bool { return q.first == nil }

type sleeper struct {
	queue      *Queue // nil once woken
	prev, next *sleeper
	wake       chan struct{}
}

// Broadcast wakes every goroutine in q, to look at its condition again.
func (d *Driver) Broadcast(q *Queue) {
	if q.first != nil {
		d.wakeAll(q)
	}
}

func (d *Driver) wakeAll(q *Queue) {
	for s := q.first; s != nil; s = q.first {
		s.leave()
		s.wake <- struct{}{}
		d.RemoveSleeper()
	}
}

func (s *sleeper) leave() {
	if s.next != nil {
		s.next.prev = s.prev
	}
	if s.prev != nil {
		s.prev.next = s.next
	} else {
		s.queue.first = s.next
	}
	s.queue, s.prev, s.next = nil, nil, nil
}

// Wait returns nil once done reports true, or the context's error if that ends
// first. It calls done under the lock, which it may release in between. Whoever
// makes done true must Broadcast q. About describes the wait to a ListWaits.
func (d *Driver) Wait(ctx context.Context, q *Queue, done func() bool, about func() waits.Wait) error {
	if d.FlushDeferred(); done() && !d.mustYield {
		return nil
	}
	// Most waits are short and have the rank to themselves. They end here, since
	// all that follows the last poll adds to a message's latency.
	if fastpath.On && d.undisturbed() {
		d.polled = true
		for polls := 0; polls < quickPolls && !d.lock.wanted(); polls++ {
			if !d.fabric.Progress() {
				continue
			}
			if d.noteWork(); done() {
				return nil
			}
			if d.roused || d.mustYield {
				break
			}
		}
	}
	return d.wait(ctx, q, done, nil, about)
}

// undisturbed reports whether a waiter may spin, and nobody else waits or wants to
// run.
func (d *Driver) undisturbed() bool {
	return d.sleepers == 0 && d.state == timed && !d.roused && !d.mustYield && d.spinsFreely()
}

// WaitOutside is Wait for what changes outside the fabric, as shared memory does.
// Before each sleep it calls doze, which arranges for the change to be followed
// by a message, and then reports done.
func (d *Driver) WaitOutside(ctx context.Context, done, doze func() bool, about func() waits.Wait) error {
	d.FlushDeferred()
	if fastpath.On && d.undisturbed() {
		for polls := 0; polls < quickPolls && !d.roused && !d.lock.wanted(); polls++ {
			d.step()
			if done() {
				d.noteWork()
				return nil
			}
		}
	}
	return d.wait(ctx, &d.Activity, done, doze, about)
}

func (d *Driver) wait(ctx context.Context, q *Queue, done, doze func() bool, about func() waits.Wait) error {
	if d.FlushDeferred(); d.mustYield {
		d.yield(d.mayBeCollecting())
	}
	if done() {
		return nil
	}
	var (
		rest     pause
		answered *survey
		err      error
	)
	d.waiters++
	for !d.pollUntil(ctx, &rest, done) {
		if err = ctx.Err(); err != nil {
			break
		}
		if rest.first == 0 {
			rest.first = clock()
		}
		if s := d.survey; s != nil && s != answered {
			s.answer(about(), rest.first)
			answered = s
		}
		if doze != nil && doze() {
			break
		}
		if d.sleep(ctx, q); done() {
			break
		}
	}
	d.waiters--
	if err == nil {
		d.noteWork()
	}
	d.handOver()
	return err
}

// pollUntil polls until done, which it reports, or until it is time to sleep. That is at
// once if another waiter polls.
func (d *Driver) pollUntil(ctx context.Context, rest *pause, done func() bool) (finished bool) {
	if !d.becomePolling() {
		return false
	}
	rest.count = 0
	for polls := 1; ; polls++ {
		worked := d.step()
		if finished = done(); finished {
			break
		}
		if worked {
			rest.count = 0
		}
		wanted := d.roused || d.mustYield || d.lock.wanted() || polls%pollsPerYield == pollsPerYield-quickPolls
		if !wanted && (worked || d.spinsFreely()) {
			continue
		}
		if !d.pause(ctx, rest, wanted, worked) {
			finished = done()
			break
		}
	}
	d.stopPolling()
	return finished
}

// spinsFreely reports whether polling in vain keeps nobody from running. Even on a
// crowded host that is so while the other ranks sleep.
func (d *Driver) spinsFreely() bool {
	return d.cfg.Sharing != OversubscribedProcess && d.core.free() && d.cfg.Spin > 0
}

// A pause is what a waiter remembers of its pauses.
type pause struct {
	first time.Duration // the clock at the first, which is when it began to wait
	since time.Duration // and at the first since it last found work
	count int           // of those
}

// pause lets others run between two polls, and reports whether polling on is
// still worth it. Wanted is whether other goroutines have a claim.
func (d *Driver) pause(ctx context.Context, p *pause, wanted, worked bool) bool {
	now := clock()
	d.postpone(now)
	if p.count++; p.count == 1 {
		if p.since = now; p.first == 0 {
			p.first = now
		}
	}
	idle := now - p.since
	if ctx.Err() != nil || d.state == stopped || d.survey != nil ||
		!worked && idle >= d.cfg.Spin || d.cfg.Sharing == OversubscribedProcess && p.count > goroutineYields {
		return false
	}
	if wanted || d.cfg.Sharing == OversubscribedProcess || p.count%processYields == 0 {
		d.yield(false)
	}
	if worked || d.cfg.Sharing == OversubscribedProcess || d.spinsFreely() && idle < courtesy {
		return true
	}
	return d.core.offer()
}

// sleep blocks in q until it is woken or the context ends.
func (d *Driver) sleep(ctx context.Context, q *Queue) {
	if len(d.idleSleepers) == 0 {
		s := &sleeper{wake: make(chan struct{}, 1)}
		d.idleSleepers, d.everySleeper = append(d.idleSleepers, s), append(d.everySleeper, s)
	}
	s := d.idleSleepers[len(d.idleSleepers)-1]
	d.idleSleepers = d.idleSleepers[:len(d.idleSleepers)-1]
	if s.queue, s.next = q, q.first; s.next != nil {
		s.next.prev = s
	}
	q.first = s
	d.sleepers++
	if d.sleepers == 1 {
		d.becomeIdle()
	} else {
		d.arm()
	}

	d.Unlock()
	select {
	case <-s.wake:
		d.Lock()
	case <-ctx.Done():
		d.Lock()
		if s.queue != nil {
			s.leave()
			d.sleepers--
		} else {
			<-s.wake
		}
	}
	d.idleSleepers = append(d.idleSleepers, s)
	d.letThreadPark()
}
