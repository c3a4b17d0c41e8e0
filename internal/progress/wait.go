package progress

import (
	"context"
	"time"
)

const (
	// pollsPerYield is rare enough that yielding, and reading the clock and
	// the context, cost a waiter nothing.
	pollsPerYield = 256
	// courtesy is how long a waiter with a core to itself spins before it
	// offers that core around, in case its peer has landed on the same one.
	courtesy = 20 * time.Microsecond
	// goroutineYields is how often a waiter yields among a crowd of
	// goroutines. Sleeping and waking are cheap there.
	goroutineYields = 4
)

// A Queue holds the goroutines that sleep until something changes. Its zero
// value is empty.
type Queue struct {
	first *sleeper
}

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
		d.Unlisten()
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
// makes done true must Broadcast q.
func (d *Driver) Wait(ctx context.Context, q *Queue, done func() bool) error {
	if d.owed {
		d.step()
	} else if done() {
		return nil
	}
	var err error
	for err == nil && !done() {
		if !d.polling && !d.stopped && d.spin(ctx, done) {
			break
		}
		if err = ctx.Err(); err == nil {
			d.sleep(ctx, q)
		}
	}
	d.handOver()
	return err
}

// spin polls until done, which it reports, or until it is time to sleep.
func (d *Driver) spin(ctx context.Context, done func() bool) (finished bool) {
	d.polling = true
	d.polls++
	interval := pollsPerYield
	if d.pace.Crowd != Alone || d.pace.Spin == 0 {
		interval = 1
	}
	var idleSince time.Time // zero until the first pause after any work
	for polls, yields := 1, 0; ; polls++ {
		worked := d.step()
		if finished = done(); finished {
			break
		}
		if worked {
			idleSince, yields = time.Time{}, 0
		}
		if polls < interval && !d.roused && d.contenders.Load() == 0 || worked && polls < pollsPerYield && !d.roused {
			continue
		}
		polls = 0
		if idleSince.IsZero() {
			idleSince = time.Now()
		}
		idle := time.Since(idleSince)
		yields++
		if ctx.Err() != nil || d.stopped || !worked && idle >= d.pace.Spin || d.pace.Crowd == Goroutines && yields > goroutineYields {
			break
		}
		d.yield(d.pace.Crowd == Processes || d.pace.Crowd == Alone && idle > courtesy)
		if finished = done(); finished {
			break
		}
	}
	d.polling = false
	return finished
}

// sleep blocks in q until it is woken or the context ends.
func (d *Driver) sleep(ctx context.Context, q *Queue) {
	s := d.spare.Get()
	if s.wake == nil {
		s.wake = make(chan struct{}, 1)
	}
	if s.queue, s.next = q, q.first; s.next != nil {
		s.next.prev = s
	}
	q.first = s
	d.Listen()

	d.mu.Unlock()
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
	d.spare.Put(s)
}
