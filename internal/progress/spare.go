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

	// collectionYields outlast the marking of a small heap, in a stream of messages.
	collectionYields = 20

	// parkTime is more than a thread takes to find that it has nothing to do. After a
	// yield that takes longer, between leastSkipped and mostSkipped are left out.
	parkTime                  = 200 * time.Microsecond
	leastSkipped, mostSkipped = 4, 1024
)

// An occupier is a Timer that can keep one of Go's processors until it next expires.
type occupier interface {
	Occupy()
	Interrupted() bool
}

// A spareProcessor is the one that the driver has added. The zero value is none.
type spareProcessor struct {
	ballast  []byte
	added    bool
	oldSlice time.Duration // the threads', if that has been changed
	timer    occupier      // nil if the processor cannot be occupied

	since      time.Duration // the clock when the program began to poll steadily
	steady     time.Duration // how long it must do so
	occupied   bool
	postponed  int // how often the timer has been set back while it is occupied
	collecting int // yields that are to give up the core too

	skip, skipped int // calls of letThreadPark that are to do nothing, and how many last did
}

func addSpareProcessor(t Timer, crowd Crowd) spareProcessor {
	s := spareProcessor{added: true, steady: leastSteady}
	s.timer, _ = t.(occupier)
	if crowd == Alone { // on a crowded host, the switches between ranks cost far more
		s.oldSlice = host.SetTimeSlice(timeSlice)
		s.ballast = make([]byte, ballastSize)
	}
	runtime.GOMAXPROCS(2)
	return s
}

// present is false once the program has set GOMAXPROCS to something else.
func (s *spareProcessor) present() bool { return s.added && runtime.GOMAXPROCS(0) == 2 }

// taken is true from the second setting of the timer after Occupy. The time between is
// for another thread to pick the timer's goroutine up. A Gosched would run it on the
// caller's, and move the caller to a thread that may be on any core.
func (s *spareProcessor) taken() bool { return s.occupied && s.postponed > 0 }

func (s *spareProcessor) justTaken() bool { return s.occupied && s.postponed == 1 }

func (s *spareProcessor) free() bool { return s.added && !s.taken() }

func (s *spareProcessor) remove() {
	if s.present() {
		runtime.GOMAXPROCS(1)
	}
	s.ballast = nil
	if s.oldSlice > 0 {
		host.SetTimeSlice(s.oldSlice)
	}
}

func (s *spareProcessor) pollingBegan(now time.Duration) { s.since = now }

// pollingGoesOn follows each setting back of the timer.
func (s *spareProcessor) pollingGoesOn(now time.Duration) {
	switch {
	case s.occupied:
		s.postponed++
	case s.timer != nil && now-s.since >= s.steady && s.present():
		s.occupied, s.postponed = true, 0
		s.timer.Occupy()
	}
}

func (s *spareProcessor) timerExpired(now time.Duration) {
	switch {
	case !s.occupied:
	case s.postponed < worthwhile:
		s.steady = min(2*s.steady, mostSteady)
	default:
		s.steady = leastSteady
	}
	s.occupied, s.since = false, now
}

// mayBeCollecting reports whether a yield should let another thread have the core. A
// collection starts by taking the processor from the timer, and marks on that thread.
func (s *spareProcessor) mayBeCollecting() bool {
	if !s.taken() {
		return false
	}
	if s.timer.Interrupted() {
		s.collecting = collectionYields
	}
	s.collecting = max(s.collecting-1, 0)
	return s.collecting > 0
}

// letThreadPark follows a caller's sleep or Gosched, either of which has Go wake a thread
// for the spare processor. Until that thread has run, it holds the processor, and perhaps
// none watches the timer. If the program now computes, that lasts until the kernel's next
// tick. So the thread gets the core first.
func (d *Driver) letThreadPark() {
	s := &d.spare
	if !s.free() || d.crowd != Alone {
		return
	}
	if s.skip > 0 {
		s.skip--
		return
	}
	d.Unlock()
	before := clock()
	host.Yield()
	took := clock() - before
	d.Lock()
	if took < parkTime {
		s.skipped = 0
		return
	}
	// Something computes on this core.
	s.skipped = min(max(4*s.skipped, leastSkipped), mostSkipped)
	s.skip = s.skipped
}
