package progress

// With GOMAXPROCS=1 the background goroutine runs only when Go preempts the program,
// after 10 to 20 ms. With a second processor it runs on a thread of its own, for which
// the kernel interrupts the program at once, even on the same core.
//
// But Go also gives that spare processor every goroutine that becomes runnable. On one
// core that only adds switches of thread, and goroutines that share a rank then send
// at a quarter of the rate. So while the program polls steadily, the timer occupies the
// spare processor, and Go has one to use. The timer gives it back as it expires.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// timeSlice is what the rank's threads ask of the kernel. A thread that wakes within
	// another's slice waits for the next tick, and a slice is otherwise 1 to 3 ms.
	timeSlice = 200 * time.Microsecond

	// The program must poll for leastSteady before the processor is occupied. That
	// time doubles, up to mostSteady, whenever the timer then expires before it has been
	// set back worthwhile times: some goroutine computes, and needs the processor.
	leastSteady, mostSteady = 2 * time.Millisecond, 256 * time.Millisecond
	worthwhile              = 4

	// With two threads on one core a collection takes some thirty switches more, which
	// doubles the cost of a small one. Ballast is heap that is never touched, and has a
	// program with a small heap collect a third as often.
	ballastSize = 8 << 20
)

// An occupier is a Timer that can keep one of Go's processors until it next expires.
type occupier interface {
	Occupy()
	Interrupted() bool
}

// A spareProcessor is the one that the driver has added. The zero value is none.
type spareProcessor struct {
	added    bool
	ballast  []byte
	oldSlice time.Duration // the threads' time slice, if that has been changed
	timer    occupier      // nil if the processor cannot be occupied

	since     time.Duration // the clock when the program began to poll steadily
	steady    time.Duration // how long it must do so
	occupied  bool          // the timer has been told to occupy the processor
	postponed int           // how often the timer has been set back since
}

func addSpareProcessor(t Timer, crowd Sharing) spareProcessor {
	s := spareProcessor{added: true, steady: leastSteady}
	s.timer, _ = t.(occupier)
	if crowd == Dedicated { // on a crowded host, the switches between ranks cost far more
		s.oldSlice = host.SetTimeSlice(timeSlice)
		s.ballast = make([]byte, ballastSize)
	}
	runtime.GOMAXPROCS(2)
	return s
}

// present is false once the program has set GOMAXPROCS to something else.
func (s *spareProcessor) present() bool { return s.added && runtime.GOMAXPROCS(0) == 2 }

func (s *spareProcessor) remove() {
	if s.present() {
		runtime.GOMAXPROCS(1)
	}
	s.ballast = nil
	if s.oldSlice > 0 {
		host.SetTimeSlice(s.oldSlice)
	}
}

// taken is true from the first setting back of the timer after Occupy. The time between is
// for another thread to pick the timer's goroutine up. A Gosched would run it on the
// caller's, and move the caller to a thread that may be on any core.
func (s *spareProcessor) taken() bool { return s.occupied && s.postponed > 0 }

// countProcessors follows each change of taken, and notices the program's own settings.
func (d *Driver) countProcessors() { d.oneProcessor = d.spare.taken() || runtime.GOMAXPROCS(0) == 1 }

func (d *Driver) spareIsFree() bool { return d.spare.added && !d.oneProcessor }

// pollingGoesOn follows each setting back of the timer.
func (d *Driver) pollingGoesOn(now time.Duration) {
	s := &d.spare
	switch {
	case s.occupied:
		s.postponed++
		if s.postponed == 1 && d.cfg.Spread {
			// The caller may have changed thread at each sleep, and now keeps this one. The
			// kernel is slow to even out processes that keep yielding to each other.
			host.MoveTo(d.cfg.Rank)
		}
	case s.timer != nil && now-s.since >= s.steady && !d.expired.Load() && s.present():
		s.occupied, s.postponed = true, 0
		s.timer.Occupy()
	}
	d.countProcessors()
}

// pollingEnded follows the timer's expiry, which frees the processor.
func (d *Driver) pollingEnded(now time.Duration) {
	s := &d.spare
	s.since = now
	if !s.occupied {
		return
	}
	if s.postponed < worthwhile {
		s.steady = min(2*s.steady, mostSteady)
	} else {
		s.steady = leastSteady
	}
	s.occupied = false
	d.countProcessors()
}
