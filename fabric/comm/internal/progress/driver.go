// Package progress decides who polls a fabric, and when.
//
// A goroutine that waits polls the fabric itself, because handing a message
// from one goroutine to another costs more than moving it between processes.
// It spins, then yields, then sleeps. While one polls, the others sleep, and
// it wakes them. While none does, a background goroutine sleeps on the fabric
// and polls when that wakes it. state.go has the states and their invariant.
//
// It imports fabric, alarm, fastpath, host and waits, and no back end.
package progress

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
)

// A Config says how a Driver shares its rank's cores.
type Config struct {
	// Spin is how long a waiter polls in vain before it sleeps.
	Spin time.Duration
	// Sharing says whom a waiter keeps from running.
	Sharing Sharing
	// Spread says that a crowded host has every rank, so that Rank can choose a core.
	Spread bool
	Rank   int
	// SpareProcessor raises GOMAXPROCS from 1 to 2, from Start until Join.
	SpareProcessor bool
	// Exits says that the process ends after Join, which then need not undo that.
	Exits bool
	// NewTimer is [NewGoTimer] or [NewSystemTimer].
	NewTimer func(expire func()) (Timer, error)
}

// A Sharing is what competes with a rank for its core.
type Sharing uint8

const (
	// Dedicated is a rank with a core to itself.
	Dedicated Sharing = iota
	// OversubscribedHost is a host with more ranks than cores.
	OversubscribedHost
	// OversubscribedProcess is a process with more ranks than processors.
	OversubscribedProcess
)

// A Driver holds the one lock under which a fabric is called, and under which
// its user may keep its own state. Except for New, Wake, Lock and Join,
// its methods need that lock.
type Driver struct {
	lock lock // guards the rest

	fabric fabric.Fabric
	cfg    Config

	// Activity is woken after every poll that does something.
	Activity Queue

	state        state
	polled       bool   // a caller has, since the fabric was last armed
	roused       bool   // a goroutine has been made runnable since the poller last yielded
	mustYield    bool   // the next Wait does
	oneProcessor bool   // other goroutines run only if the poller yields
	sleepers     int    // goroutines that depend on someone else's polling
	work         uint64 // polls that have done something, and waits that have finished
	nextCheck    uint64 // the work after which the clock is read
	burst
	core        core
	idlePolls   int // by Poll, since one did something
	allocations uint

	timer    Timer
	takeover time.Duration // what it is set to
	timerSet time.Duration // the clock when it was last set
	lastPoll time.Duration // and at the last postpone
	interval checkInterval
	spare    spareProcessor
	yields   threadYields

	workSeen     uint64 // by Stalled
	waiters      int    // goroutines in Wait
	survey       *survey
	everySleeper []*sleeper
	idleSleepers []*sleeper // those that are not in use

	background
}

// New returns a Driver whose Wake can be given to a fabric. The caller ends with
// Join, whether or not it has called Start.
func New(cfg Config) (*Driver, error) {
	if cfg.Sharing == OversubscribedHost && !host.Yields {
		cfg.Spin = 0 // sleeping is the only way to let the peer run
	}
	d := &Driver{
		lock: lock{freed: make(chan struct{}, 1)},
		cfg:  cfg, core: newCore(cfg.Sharing), takeover: takeover,
		background: background{wake: make(chan struct{}, 1)},
	}
	if cfg.Sharing == OversubscribedHost {
		d.takeover = crowdedTakeover
	}
	var err error
	d.timer, err = cfg.NewTimer(d.expire)
	return d, err
}

// Start begins to drive a fabric.
func (d *Driver) Start(f fabric.Fabric) {
	if d.cfg.SpareProcessor {
		d.spare = addSpareProcessor(d.timer, d.cfg.Sharing)
	}
	d.fabric = f
	d.countProcessors()
	d.becomeTimed()
	d.running.Go(d.attend)
}

// Join waits for the background goroutine to end, after Stop, and releases the timer
// and the spare processor.
func (d *Driver) Join() {
	d.running.Wait()
	d.timer.Close()
	if !d.cfg.Exits {
		d.spare.remove()
	}
}

// FlushAndArm is FlushDeferred for a goroutine of the library's that is about to end. The program
// may well be computing, so the fabric is armed without waiting for the timer.
func (d *Driver) FlushAndArm() {
	if d.owed > 0 {
		d.step()
	}
	d.arm()
}

// NoteAllocation notes that the caller has allocated memory for requests.
//
// With one processor, the collector marks only when this goroutine yields, and a
// stream of messages need never do so. Every pointer store then pays the write
// barrier for a third of the time.
func (d *Driver) NoteAllocation() {
	d.allocations++
	d.mustYield = d.mustYield || d.oneProcessor && d.allocations%allocationsPerYield == 0
}

const allocationsPerYield = 3

// step polls once.
func (d *Driver) step() bool {
	d.owed, d.polled = 0, true
	if d.state == stopped || !d.fabric.Progress() {
		return false
	}
	d.noteWork()
	d.Broadcast(&d.Activity)
	return true
}

// Poll polls once for a caller that does not wait. Such a caller is often in
// a loop, so now and then Poll releases the lock and lets others run.
func (d *Driver) Poll() {
	if d.step() {
		d.idlePolls = 0
		d.handOver()
		return
	}
	d.idlePolls++
	if d.idlePolls%pollsPerCheck == 0 {
		d.postpone(clock())
	}
	if d.cfg.Sharing != Dedicated || d.idlePolls%pollsPerYield == 0 {
		d.yield(d.cfg.Sharing == OversubscribedHost)
	}
	d.handOver()
}

// pollsPerCheck is how many idle polls Poll makes for each reading of the clock.
const pollsPerCheck = 16

// handOver follows a caller's last poll, which sleepers may have relied on.
func (d *Driver) handOver() {
	if d.sleepers > 0 {
		d.arm()
	}
}

// arm spares the next arrival the wait for the timer. It reports whether it has armed the
// fabric, and otherwise leaves that to whoever polls.
func (d *Driver) arm() bool {
	if !d.needsPoller() {
		return false
	}
	d.polled = false
	if d.fabric.Arm() {
		return true
	}
	d.Wake()
	return false
}

// AddSleeper notes a goroutine that waits for the fabric by other means than Wait,
// until RemoveSleeper. The fabric is then never left unattended.
func (d *Driver) AddSleeper() {
	d.sleepers++
	d.handOver()
}

// RemoveSleeper ends a AddSleeper, for a goroutine that has just been woken.
func (d *Driver) RemoveSleeper() {
	d.sleepers--
	d.NoteRunnable()
}

// NoteRunnable notes that a goroutine has been started or woken, so that the poller
// lets it run.
func (d *Driver) NoteRunnable() { d.roused = true }

// yield lets other goroutines run and take the lock, and with process, other
// processes too.
func (d *Driver) yield(process bool) {
	// A free spare processor runs the others, unless one is known to be waiting for us.
	switches := d.roused || d.lock.wanted() || !d.spareIsFree()
	d.roused, d.mustYield = false, false
	d.Unlock()
	if switches {
		runtime.Gosched()
	}
	if process {
		host.Yield()
	}
	d.Lock()
	if switches {
		d.letThreadPark()
	}
}
