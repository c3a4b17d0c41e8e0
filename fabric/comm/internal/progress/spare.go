package progress

// The spare processor. With GOMAXPROCS=1 the background goroutine runs only when Go
// preempts the program, after 10 to 20 ms. With a second processor it runs on a thread of
// its own, for which the kernel interrupts the program at once, even on the same core.
//
// But Go also gives that spare processor every goroutine that becomes runnable. On one
// core that only adds switches of thread, and goroutines that share a rank then send
// at a quarter of the rate. So while the program polls steadily, the timer's goroutine
// occupies the spare processor, asleep in a system call, and Go has only one to use. The
// timer frees the processor as it expires, just when the background goroutine needs it.

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

const (
	// timeSlice is what the rank's threads ask of the kernel. A thread that wakes within
	// another's slice waits for the next tick, and a slice is otherwise 1 to 3 ms.
	timeSlice = 200 * time.Microsecond

	// The program must poll for minOccupyDelay before the processor is occupied. If the
	// timer then expires before it has been set back worthwhilePostponements times, some
	// goroutine computes and needs the processor, so the delay doubles, up to
	// maxOccupyDelay.
	minOccupyDelay          = 2 * time.Millisecond
	maxOccupyDelay          = 256 * time.Millisecond
	worthwhilePostponements = 4

	// With two threads on one core a garbage collection takes some thirty switches more,
	// which doubles the cost of a small one. Ballast is heap that is never used, and
	// has a program with a small heap collect a third as often. It is allocated in Init, since
	// a program that watched its heap would take it for a leak at any later time.
	ballastSize = 8 << 20
)

// An occupier is a Timer that can keep one of Go's processors until it next expires.
type occupier interface {
	Occupy()
	// Interrupted reports whether the runtime has asked for that processor since the
	// last call.
	Interrupted() bool
}

// A spareProcessor is the processor that the driver has added. The zero value is none.
type spareProcessor struct {
	added    bool
	ballast  []byte
	oldSlice time.Duration // the threads' former time slice, if that has been changed
	timer    occupier      // nil if the processor cannot be occupied

	pollingSince  time.Duration // the clock when the program began to poll steadily
	occupyDelay   time.Duration // how long it must do so
	occupied      bool          // the timer has been told to occupy the processor
	postponements int           // how often the timer has been set back since then
}

func addSpareProcessor(t Timer, sharing Sharing) spareProcessor {
	s := spareProcessor{added: true, occupyDelay: minOccupyDelay}
	s.timer, _ = t.(occupier)
	if sharing == Dedicated { // otherwise the switches between ranks cost far more than these save
		s.oldSlice = host.SetTimeSlice(timeSlice)
		s.ballast = make([]byte, ballastSize)
	}
	runtime.GOMAXPROCS(2)
	return s
}

// present reports whether the processor was added, and the program has not set GOMAXPROCS
// to something else since.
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

// taken reports whether the timer's goroutine can be assumed to hold the processor, which
// is from the first postponement after Occupy. The time between lets another thread pick
// that goroutine up. A Gosched in that time would run it on the poller's thread, and move
// the poller to a thread that may be on any core.
func (s *spareProcessor) taken() bool { return s.occupied && s.postponements > 0 }

// countProcessors brings oneProcessor up to date, after a change of taken or of the
// program's own setting. Reading GOMAXPROCS takes a lock, so pollers use this copy.
func (d *Driver) countProcessors() { d.oneProcessor = d.spare.taken() || runtime.GOMAXPROCS(0) == 1 }

// spareIsFree reports whether the spare processor can run goroutines.
func (d *Driver) spareIsFree() bool { return d.spare.added && !d.oneProcessor }

// occupySpareIfSteady follows each postponement of the timer, and has the timer occupy the
// spare processor once the program has polled for long enough.
func (d *Driver) occupySpareIfSteady(now time.Duration) {
	s := &d.spare
	switch {
	case s.occupied:
		s.postponements++
	case s.timer != nil && now-s.pollingSince >= s.occupyDelay && !d.timerExpired.Load() && s.present():
		s.occupied, s.postponements = true, 0
		s.timer.Occupy()
	}
	d.countProcessors()
}

// noteSpareFreed follows the timer's expiry, which ends any occupation of the processor.
func (d *Driver) noteSpareFreed(now time.Duration) {
	s := &d.spare
	s.pollingSince = now
	if !s.occupied {
		return
	}
	if s.postponements < worthwhilePostponements {
		s.occupyDelay = min(2*s.occupyDelay, maxOccupyDelay)
	} else {
		s.occupyDelay = minOccupyDelay
	}
	s.occupied = false
	d.countProcessors()
}
