package progress

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/host"
)

// A Config says how a Driver shares its rank's cores.
type Config struct {
	// Spin is how long a waiter polls in vain before it sleeps.
	Spin time.Duration
	// Sharing says whom a spinning waiter keeps from running.
	Sharing Sharing
	// RanksPerCore is how many ranks of an oversubscribed host take turns on this one's core.
	RanksPerCore int
	// Rank and Ranks are set if the whole job is on one oversubscribed host. The ranks then
	// spread themselves evenly over its cores.
	Rank, Ranks int
	// SpareProcessor raises GOMAXPROCS from 1 to 2, from Start until Join.
	SpareProcessor bool
	// Exits says that the process ends after Join, which then need not lower GOMAXPROCS.
	Exits bool
	// NewTimer is [NewGoTimer] or [NewSystemTimer].
	NewTimer func(expire func()) (Timer, error)
}

// Sharing says what competes with a rank for its core.
type Sharing uint8

const (
	// Dedicated is for a rank with a core to itself.
	Dedicated Sharing = iota
	// OversubscribedHost is for ranks that are processes, and outnumber their host's cores.
	OversubscribedHost
	// OversubscribedProcess is for ranks that are goroutines of one process, and
	// outnumber its processors.
	OversubscribedProcess
)

// A Driver keeps a fabric moving. It has the one lock under which the fabric is called,
// and under which the Driver's user may keep its own state.
//
// Lock, Wake and Join are called without the lock. Every other exported method needs it
// held, and so does every unexported one that does not say otherwise. Wait, WaitOutside,
// Poll, PollIfDue and ListWaits may release the lock, and take it again before they return.
type Driver struct {
	lock lock // guards every field but the last three

	fabric    source // watched, while that has a Condition
	watched   watchList
	assistant link.Assistant // the fabric, if it is one
	dialer    link.Dialer    // likewise
	cfg       Config

	// Activity is woken after every poll that does something.
	Activity Queue

	state         state
	programPolled bool // a goroutine other than the background one has polled since the fabric was armed

	// The poller yields for either of two reasons. needsYield is set when another
	// goroutine has been made runnable, and takes effect only if the poller has to go on
	// polling. runtimeNeedsYield is for Go's collector and monitor, and makes even a
	// Wait that has nothing to wait for yield.
	needsYield        bool
	runtimeNeedsYield bool
	oneProcessor      bool // other goroutines run only if the poller yields

	sleepers    int    // goroutines that depend on another's polling
	work        uint64 // counts polls that did something, and waits that finished
	nextCheck   uint64 // the clock is read when work passes this
	wakeUps     uint64 // counts calls of RemoveSleeper
	parking     parking
	burst       burst
	cpu         cpuYielder
	home        home
	idlePolls   int  // calls of Poll since one did something
	allocations uint // calls of NoteAllocation

	timer      Timer
	takeover   time.Duration // what the timer is set to
	timerSetAt time.Duration // the clock when it was last set
	polledAt   time.Duration // the clock at the last postponeTimer
	servedAt   time.Duration // the clock when the background goroutine last found work
	interval   checkInterval
	spare      spareProcessor
	yields     threadYields

	workSeen       uint64 // work at the last call of Stalled
	waiters        int    // goroutines whose wait has outlasted the first spin
	detached       []*DetachedWait
	listing        *waitList // what a ListWaits is collecting, if one is under way
	allSleepers    []*sleeper
	unusedSleepers *sleeper // a list of those that no goroutine is using

	wake         chan struct{}  // wakes the background goroutine
	timerExpired atomic.Bool    // set until the background goroutine acts on the expiry
	background   sync.WaitGroup // counts that goroutine
}

// New returns a Driver whose Wake can be given to a fabric. The caller ends with
// Join, whether or not it has called Start.
func New(cfg Config) (*Driver, error) {
	d := &Driver{lock: newLock(), cfg: cfg, takeover: usualTakeover, wake: make(chan struct{}, 1)}
	d.parking.delay = minParkDelay
	if cfg.Sharing == OversubscribedHost {
		d.takeover = oversubscribedTakeover
		d.cpu = cpuYielder{oversubscribed: true, ranksPerCore: cfg.RanksPerCore, contention: maxOversubscribedContention}
		if !host.Yields {
			d.cfg.Spin = 0 // sleeping is the only way to let the peer run
		}
	}
	if cfg.Ranks > 0 {
		d.home = newHome(cfg)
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
	d.fabric, d.watched.fabric = f, f
	d.assistant, _ = f.(link.Assistant)
	d.dialer, _ = f.(link.Dialer)
	d.countProcessors()
	d.becomeTimed()
	d.background.Go(d.runBackground)
}

// Join waits for the background goroutine to end, after Stop, and releases the timer
// and the spare processor.
func (d *Driver) Join() {
	d.background.Wait()
	d.timer.Close()
	if !d.cfg.Exits {
		d.spare.remove()
	}
}
