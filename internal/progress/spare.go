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
)

const (
	// The program must poll for leastSteady before the processor is occupied. That
	// time doubles, up to mostSteady, whenever the timer then expires before it has been
	// set back worthwhile times: some goroutine computes, and needs the processor.
	leastSteady, mostSteady = 2 * time.Millisecond, 256 * time.Millisecond
	worthwhile              = 4
)

// An occupier is a Timer that can keep one of Go's processors until it next expires.
type occupier interface {
	Occupy()
}

// A spareProcessor is the one that the driver has added. The zero value is none.
type spareProcessor struct {
	added bool
	timer occupier // nil if the processor cannot be occupied

	since     time.Duration // the clock when the program began to poll steadily
	steady    time.Duration // how long it must do so
	occupied  bool
	postponed int // how often the timer has been set back while it is occupied
}

func addSpareProcessor(t Timer) spareProcessor {
	runtime.GOMAXPROCS(2)
	timer, _ := t.(occupier)
	return spareProcessor{added: true, timer: timer, steady: leastSteady}
}

// present is false once the program has set GOMAXPROCS to something else.
func (s *spareProcessor) present() bool { return s.added && runtime.GOMAXPROCS(0) == 2 }

func (s *spareProcessor) remove() {
	if s.present() {
		runtime.GOMAXPROCS(1)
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
