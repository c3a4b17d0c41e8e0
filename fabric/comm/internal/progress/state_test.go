package progress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/report/waits"
)

func (s state) String() string {
	return [...]string{"timed", "polling", "serving", "armed", "stopped"}[s]
}

// A simulation is a driver's fabric, timer and clock. The fabric takes every liberty
// that it may: each poll and each start of an Op disarms it, it refuses to be armed for
// no reason, and it wakes without need. The timer expires whenever the seed says.
type simulation struct {
	fabric.Fabric
	t      *testing.T
	driver *Driver
	expire func()

	mu       sync.Mutex // guards the rest
	random   *rand.Rand
	arrived  []func() // what the next polls will do
	armed    bool
	woken    bool // it has called Wake since it was armed
	timerSet bool
	closed   bool
}

func (s *simulation) draw(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

func (s *simulation) arrive(event func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrived = append(s.arrived, event)
	if s.armed {
		s.armed, s.woken = false, true
		s.driver.Wake()
	}
}

// startOp needs the driver's lock, as Progress and Arm do.
func (s *simulation) startOp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed, s.woken = false, false
}

func (s *simulation) Progress() bool {
	s.startOp()
	if s.draw(200) == 0 {
		s.expireTimer()
	}
	s.mu.Lock()
	assert.False(s.t, s.closed, "a poll after Stop")
	n := min(len(s.arrived), 1+s.random.IntN(2))
	events := s.arrived[:n]
	s.arrived = s.arrived[n:]
	s.mu.Unlock()
	for _, event := range events {
		event()
	}
	return n > 0
}

func (s *simulation) Arm() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	assert.False(s.t, s.closed, "an Arm after Stop")
	s.armed = len(s.arrived) == 0 && s.random.IntN(8) > 0
	return s.armed
}

func (s *simulation) Set(time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timerSet = true
}

func (s *simulation) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timerSet = false
}

type simulatedTimer struct{ *simulation }

func (simulatedTimer) Close() {}

// expireTimer reports whether the timer was set.
func (s *simulation) expireTimer() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.timerSet {
		return false
	}
	s.timerSet = false
	s.expire()
	return true
}

// audit compares the driver's state with what the fabric and the timer know. It takes
// the lock without the transition that Lock makes.
func (s *simulation) audit() {
	d := s.driver
	d.lock.acquire()
	defer d.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch d.state {
	case timed, polling:
		assert.True(s.t, s.timerSet || d.timerExpired.Load(), "%v with no timer", d.state)
	case armed:
		assert.True(s.t, s.armed || s.woken, "armed, and the fabric is not")
	}
	assert.Equal(s.t, d.state == serving || d.state == armed, d.lock.word.Load()&timerOff != 0, "the lock's flag when %v", d.state)
}

// A message is something that a goroutine may wait for. The driver's lock guards it.
type message struct {
	received bool
	waiters  Queue
	done     chan struct{}
}

// expect returns a message that another goroutine will have arrive.
func (s *simulation) expect(inFlight chan<- func()) *message {
	m, d := new(message), s.driver
	inFlight <- func() {
		m.received = true
		d.Broadcast(&m.waiters)
		if m.done != nil {
			close(m.done)
			d.RemoveSleeper()
		}
	}
	return m
}

// call is one of a program's calls, and what the program does to see its result.
func (s *simulation) call(inFlight chan<- func()) {
	d, m := s.driver, s.expect(inFlight)
	received, describe := func() bool { return m.received }, func() waits.Wait { return waits.Wait{} }
	d.Lock()
	defer d.Unlock()
	s.startOp()
	switch s.draw(11) {
	case 0: // a send whose flush is deferred, and that is never waited for
		d.DeferFlush()
	case 1:
		d.DeferFlush()
		d.FlushDeferred()
	case 2:
		for range 1 + s.draw(2*pollsPerYield) {
			d.Poll()
		}
	case 3:
		d.NoteRunnable()
		d.FlushAndArm()
	case 4: // Request.Done
		if !m.received {
			m.done = make(chan struct{})
			d.AddSleeper()
			d.Unlock()
			<-m.done
			d.Lock()
		}
	case 5: // a wait that is interrupted
		ctx, cancel := context.WithCancel(context.Background())
		inFlight <- cancel
		_ = d.Wait(ctx, new(Queue), func() bool { return false }, describe)
	case 6:
		assert.NoError(s.t, d.WaitOutside(context.Background(), &d.Activity, received, received, describe))
	case 7: // calls that find their data at once
		for range 1 + s.draw(2*maxCheckPolls) {
			d.PollIfDue()
		}
	case 8:
		d.runtimeNeedsYield = true
		fallthrough
	default:
		assert.NoError(s.t, d.Wait(context.Background(), &m.waiters, received, describe))
	}
}

// simulate runs some goroutines' calls, among arrivals and expiries in a seeded order.
func simulate(t *testing.T, seed uint64) {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0))}
	d, err := New(Config{
		Spin: time.Duration(s.draw(3)) * 10 * time.Microsecond, Sharing: Sharing(s.draw(3)),
		NewTimer: func(expire func()) (Timer, error) {
			s.expire = expire
			return simulatedTimer{s}, nil
		},
	})
	require.NoError(t, err)
	s.driver = d
	d.Lock()
	d.Start(s)
	d.Unlock()
	defer func() {
		d.Lock()
		d.Stop()
		s.closed = true
		d.Broadcast(&d.Activity)
		d.Unlock()
		d.Join()
	}()

	const callsEach = 4
	goroutines := 1 + s.draw(3)
	inFlight := make(chan func(), 2*callsEach*goroutines)
	var running atomic.Int32
	for range goroutines {
		running.Add(1)
		go func() {
			defer running.Add(-1)
			for range callsEach {
				s.call(inFlight)
				runtime.Gosched()
			}
		}()
	}

	for running.Load() > 0 || len(inFlight) > 0 {
		switch s.draw(8) {
		case 0:
			s.expireTimer()
		case 1:
			d.Wake()
		case 2:
			if len(inFlight) > 0 {
				s.arrive(<-inFlight)
			}
		case 3:
			s.requireServed()
		}
		runtime.Gosched()
		s.audit()
	}
	s.requireServed()

	// With no call to come, and nobody waiting, an arrival is still served.
	s.arrive(func() {})
	s.requireServed()
	d.lock.acquire()
	defer d.Unlock()
	require.Equal(t, armed, d.state, "an idle rank")
}

// requireServed lets all goroutines and the timer run until nothing moves. Everything
// that has arrived must by then have been polled for.
func (s *simulation) requireServed() {
	synctest.Wait()
	for s.expireTimer() {
		synctest.Wait()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	require.Empty(s.t, s.arrived, "a lost wake-up")
	require.True(s.t, s.armed, "nobody polls, no timer runs, and the fabric is not armed")
}

func TestTheFabricIsNeverUnattended(t *testing.T) {
	// In a bubble no time passes while a goroutine spins, so each reading moves the clock.
	var now atomic.Int64
	defer func(real func() time.Duration) { clock = real }(clock)
	clock = func() time.Duration { return time.Duration(now.Add(int64(3 * time.Microsecond))) }

	seeds := uint64(1000)
	if testing.Short() {
		seeds /= 4
	}
	// With one processor, every yield lets the others in.
	for _, processors := range []int{1, 3} {
		t.Run(fmt.Sprint(processors, " processors"), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
			for seed := range seeds {
				synctest.Test(t, func(t *testing.T) {
					defer func() {
						if t.Failed() {
							t.Log("seed", seed)
						}
					}()
					simulate(t, seed)
				})
			}
		})
	}
}
