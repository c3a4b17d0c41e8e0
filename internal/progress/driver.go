// Package progress decides who polls a fabric, and when.
//
// A goroutine that waits polls the fabric itself, because handing a message
// from one goroutine to another costs more than moving it between processes.
// It spins, then yields, then sleeps. While one polls, the others sleep, and
// it wakes them. While none does, a background goroutine sleeps on the fabric
// and polls when that wakes it.
//
// It imports fabric, host and waits, and no back end.
package progress

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
)

// A Pace says how much polling is worth its cost.
type Pace struct {
	// Spin is how long a waiter polls in vain before it sleeps.
	Spin time.Duration
	// Crowd says whom a waiter keeps from running.
	Crowd Crowd
}

// A Crowd is what competes with a rank for its core.
type Crowd uint8

const (
	// Alone is a rank with a core to itself.
	Alone Crowd = iota
	// Processes is a host with more ranks than cores.
	Processes
	// Goroutines is a process with more ranks than processors.
	Goroutines
)

// A Driver holds the one lock under which a fabric is called, and under which
// its user may keep its own state. Except for New, Start, Wake, Lock and Join,
// its methods need that lock.
type Driver struct {
	lock lock // guards the rest

	fabric fabric.Fabric
	pace   Pace

	// Activity is woken after every poll that does something.
	Activity Queue

	polling      bool   // a waiter is polling
	polls        uint64 // made by callers, as opposed to the background
	sleepers     int    // goroutines that depend on someone else's polling
	roused       bool   // a goroutine has been made runnable since the poller last yielded
	owed         bool   // the fabric has been promised a poll
	idlePolls    int    // by Poll, since one did something
	core         core
	allocations  uint
	oneProcessor bool
	breath       breath
	nextBreath   uint64 // the work after which it is due
	mustYield    bool   // the next Wait does
	work         uint64 // polls that have done something, and waits that have finished
	workSeen     uint64 // by Stalled
	waiters      int    // goroutines in Wait
	survey       *survey
	everySleeper []*sleeper
	spare        []*sleeper // those that are not in use

	background
}

// New returns a Driver whose Wake can be given to a fabric.
func New(pace Pace) *Driver {
	if pace.Crowd == Processes && !host.Yields {
		pace.Spin = 0 // sleeping is the only way to let the peer run
	}
	return &Driver{
		lock: lock{freed: make(chan struct{}, 1)},
		core: newCore(pace.Crowd),
		pace: pace, oneProcessor: runtime.GOMAXPROCS(0) == 1,
		background: background{wake: make(chan struct{}, 1), exited: make(chan struct{})},
	}
}

// Owe notes that a send was made with [fabric.More]. The next Wait polls even
// if it has nothing to wait for.
func (d *Driver) Owe() { d.owed = true }

// Settle makes the poll that is owed, if any.
func (d *Driver) Settle() {
	if d.owed {
		d.settle()
	}
}

func (d *Driver) settle() {
	d.step()
	d.handOver()
}

// Allocated notes that the caller has allocated memory for requests.
//
// With one processor, the collector marks only when this goroutine yields, and a
// stream of messages need never do so. Every pointer store then pays the write
// barrier for a third of the time.
func (d *Driver) Allocated() {
	d.allocations++
	d.mustYield = d.mustYield || d.oneProcessor && d.allocations%allocationsPerYield == 0
}

const allocationsPerYield = 4

// step polls once.
func (d *Driver) step() bool {
	d.owed = false
	if d.stopped || !d.fabric.Progress() {
		return false
	}
	d.noteWork()
	d.Broadcast(&d.Activity)
	return true
}

func (d *Driver) noteWork() {
	if d.work++; d.work > d.nextBreath {
		d.breathe()
	}
}

//go:noinline
func (d *Driver) breathe() {
	d.nextBreath, d.mustYield = d.work+uint64(d.breath.next()), d.oneProcessor
}

// Poll polls once for a caller that does not wait. Such a caller is often in
// a loop, so now and then Poll releases the lock and lets others run.
func (d *Driver) Poll() {
	d.polls++
	if d.idlePolls++; d.step() {
		d.idlePolls = 0
	} else if d.pace.Crowd != Alone || d.idlePolls%pollsPerYield == 0 {
		d.yield(d.pace.Crowd == Processes)
	}
	d.handOver()
}

// handOver follows a caller's last poll, which sleepers may have relied on.
func (d *Driver) handOver() {
	if d.sleepers > 0 {
		d.arm()
	}
}

func (d *Driver) arm() {
	if !d.polling && !d.stopped && !d.fabric.Arm() {
		d.Wake()
	}
}

// Listen notes a goroutine that waits for the fabric by other means than Wait,
// until Unlisten. The fabric is then never left unattended.
func (d *Driver) Listen() {
	d.sleepers++
	d.handOver()
}

// Unlisten ends a Listen, for a goroutine that has just been woken.
func (d *Driver) Unlisten() {
	d.sleepers--
	d.Roused()
}

// Roused notes that a goroutine has been started or woken, so that the poller
// lets it run.
func (d *Driver) Roused() { d.roused = true }

// yield lets other goroutines run and take the lock, and with process, other
// processes too.
func (d *Driver) yield(process bool) {
	d.roused, d.mustYield = false, false
	d.Unlock()
	runtime.Gosched()
	if process {
		host.Yield()
	}
	d.lock.take()
}
