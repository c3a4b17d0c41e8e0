package progress

// Sleeping, for waiters that have polled for long enough or that leave the polling to
// another goroutine.

import (
	"context"

	"github.com/weft-hpc/weft/internal/host"
)

// A Queue holds the goroutines that sleep until something changes. Its zero value is
// empty. The Driver's lock guards it.
type Queue struct {
	first *sleeper // the oldest, in a ring
}

// Empty reports whether no goroutine sleeps in q.
func (q *Queue) Empty() bool { return q.first == nil }

// A sleeper is one goroutine's place in a Queue. The Driver reuses them.
type sleeper struct {
	next, prev *sleeper
	queue      *Queue // nil if it is in none
	wake       chan struct{}
}

func (s *sleeper) queued() bool { return s.queue != nil }

func (s *sleeper) enqueue(q *Queue) {
	if q.first == nil {
		q.first, s.prev = s, s
	}
	s.queue, s.next, s.prev = q, q.first, q.first.prev
	s.prev.next, s.next.prev = s, s
}

func (s *sleeper) dequeue() {
	s.prev.next, s.next.prev = s.next, s.prev
	switch {
	case s.next == s:
		s.queue.first = nil
	case s.queue.first == s:
		s.queue.first = s.next
	}
	s.queue = nil
}

// Signal wakes the goroutine that has slept longest in q, if there is one.
func (d *Driver) Signal(q *Queue) {
	if q.first != nil {
		d.wakeSleeper(q.first)
	}
}

// Broadcast wakes every goroutine in q, to look at its condition again.
func (d *Driver) Broadcast(q *Queue) {
	for q.first != nil {
		d.wakeSleeper(q.first)
	}
}

func (d *Driver) wakeSleeper(s *sleeper) {
	s.dequeue()
	s.wake <- struct{}{}
	d.RemoveSleeper()
}

// AddSleeper notes a goroutine that depends on the fabric but sleeps by other means than
// Wait, such as on a channel. Until RemoveSleeper, the fabric is armed whenever nobody
// polls it, so that the goroutine's message does not wait for the timer.
func (d *Driver) AddSleeper() {
	d.sleepers++
	d.parking.restart()
	d.arm()
}

// RemoveSleeper undoes AddSleeper, for a goroutine that has just been woken.
func (d *Driver) RemoveSleeper() {
	d.sleepers--
	d.wakeUps++
	d.parking.restart()
	d.NoteRunnable()
}

// sleep blocks in q until it is woken or the context ends. The lock is released meanwhile.
func (d *Driver) sleep(ctx context.Context, q *Queue) {
	if d.unusedSleepers == nil {
		d.unusedSleepers = &sleeper{wake: make(chan struct{}, 1)}
		d.allSleepers = append(d.allSleepers, d.unusedSleepers)
	}
	s := d.unusedSleepers
	d.unusedSleepers = s.next
	s.enqueue(q)
	d.sleepers++
	d.parking.restart()
	d.armBeforeSleep()

	core := d.coreToKeep()
	d.Unlock()
	select {
	case <-s.wake:
		host.ReturnTo(core)
		d.Lock()
	case <-ctx.Done():
		d.Lock()
		if s.queued() {
			s.dequeue()
			d.sleepers--
		} else {
			<-s.wake // woken as well, which must not reach the sleeper's next user
		}
	}
	s.next, d.unusedSleepers = d.unusedSleepers, s
	d.letSpareThreadPark()
}
