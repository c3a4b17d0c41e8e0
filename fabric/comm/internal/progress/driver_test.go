package progress_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/fastpath"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An eventFabric is a fabric whose events are functions. It wakes its driver only
// when armed, and any poll disarms it.
type eventFabric struct {
	fabric.Fabric
	driver *progress.Driver
	polls  atomic.Int64

	mayNotAssist bool // under the driver's lock
	dialing      bool // likewise

	mu     sync.Mutex // guards the rest
	events []func()
	armed  bool

	armedForWaiter bool // the last Arm came while it might assist
}

func start(t *testing.T, cfg progress.Config) (*eventFabric, *progress.Driver) {
	cfg.NewTimer = progress.NewSystemTimer
	d, err := progress.New(cfg)
	require.NoError(t, err)
	m := &eventFabric{driver: d}
	d.Lock()
	d.Start(m)
	d.Unlock()
	t.Cleanup(func() {
		m.driver.Lock()
		m.driver.Stop()
		m.driver.Unlock()
		m.driver.Join()
	})
	return m, m.driver
}

func (m *eventFabric) put(event func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, event)
	if m.armed {
		m.armed = false
		m.driver.Wake()
	}
}

func (m *eventFabric) Progress() bool {
	m.polls.Add(1)
	m.mu.Lock()
	events := m.events
	m.events, m.armed = nil, false
	m.mu.Unlock()
	for _, event := range events {
		event()
	}
	return len(events) > 0
}

func (m *eventFabric) Arm() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed, m.armedForWaiter = len(m.events) == 0, !m.mayNotAssist
	return m.armed
}

func (m *eventFabric) SetAssisting(on bool) { m.mayNotAssist = !on }

func (m *eventFabric) Dialing() bool { return m.dialing }

func (m *eventFabric) isArmed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.armed
}

func TestNoWakeUpIsLost(t *testing.T) {
	for _, sharing := range []progress.Sharing{progress.Dedicated, progress.OversubscribedHost, progress.OversubscribedProcess} {
		for _, spin := range []time.Duration{0, 20 * time.Microsecond} {
			t.Run(fmt.Sprint(sharing, spin), func(t *testing.T) {
				m, d := start(t, progress.Config{Spin: spin, Sharing: sharing})
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var waiters sync.WaitGroup
				for range 4 {
					waiters.Go(func() {
						for i := range 500 {
							var q progress.Queue
							done := false
							go m.put(func() { done = true; d.Broadcast(&q) })
							d.Lock()
							if i%3 == 0 {
								d.Poll()
							}
							assert.NoError(t, d.Wait(ctx, &q, func() bool { return done }, nil))
							d.Unlock()
						}
					})
				}
				waiters.Wait()
			})
		}
	}
}

func TestTheBackgroundTakesOverAndThenSleeps(t *testing.T) {
	m, d := start(t, progress.Config{Spin: time.Millisecond})
	for range 3 {
		d.Lock()
		d.Poll()
		d.Unlock()
		served := make(chan struct{})
		m.put(func() { close(served) })
		<-served
	}
	require.Eventually(t, m.isArmed, time.Minute, time.Millisecond)
	before := m.polls.Load()
	time.Sleep(100 * time.Millisecond)
	assert.Less(t, m.polls.Load()-before, int64(5), "an idle rank is still polled")
}

func TestTheFabricAssistsPeersOnlyOnAWaitersTime(t *testing.T) {
	m, d := start(t, progress.Config{})
	forbidden := make(chan bool, 1)
	m.put(func() { forbidden <- m.mayNotAssist })
	assert.True(t, <-forbidden, "while the program computes")

	d.Lock()
	defer d.Unlock()
	m.put(func() { forbidden <- m.mayNotAssist })
	d.Poll()
	assert.False(t, <-forbidden, "in the program's own poll")

	var q progress.Queue
	done := false
	putBeforeSleep := sync.OnceValue(func() bool {
		m.put(func() { forbidden <- m.mayNotAssist; done = true; d.Broadcast(&q) })
		return false
	})
	require.NoError(t, d.WaitChecking(t.Context(), &q, func() bool { return done }, putBeforeSleep, nil))
	assert.False(t, <-forbidden, "while a waiter sleeps")
}

func TestTheFabricIsArmedAgainForAGoroutineThatBeginsToWait(t *testing.T) {
	m, d := start(t, progress.Config{})
	armedForWaiter := func() bool {
		require.Eventually(t, m.isArmed, time.Minute, time.Millisecond)
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.armedForWaiter
	}
	assert.False(t, armedForWaiter(), "while the program computes")

	d.Lock()
	d.AddSleeper()
	d.Unlock()
	assert.True(t, armedForWaiter(), "by the sleeper")

	served := make(chan struct{})
	m.put(func() { close(served) })
	<-served
	assert.True(t, armedForWaiter(), "by the background goroutine")
}

func TestAWaiterSleepsWhileTheFabricDials(t *testing.T) {
	m, d := start(t, progress.Config{Spin: time.Hour})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	d.Lock()
	defer d.Unlock()
	m.dialing = true
	aboutToSleep := func() bool { return true } // which ends the wait
	require.NoError(t, d.WaitChecking(ctx, new(progress.Queue), func() bool { return false }, aboutToSleep, nil))
}

func TestWaitEndsWithItsContext(t *testing.T) {
	for _, spin := range []time.Duration{0, time.Hour} {
		_, d := start(t, progress.Config{Spin: spin})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		d.Lock()
		err := d.Wait(ctx, &d.Activity, func() bool { return false }, nil)
		d.Unlock()
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestADeferredFlushIsMadeEvenWithNothingToWaitFor(t *testing.T) {
	m, d := start(t, progress.Config{})
	d.Lock()
	defer d.Unlock()
	polled := false
	m.put(func() { polled = true })
	d.DeferFlush()
	require.NoError(t, d.Wait(t.Context(), &d.Activity, func() bool { return true }, nil))
	assert.True(t, polled)
}

func TestACallerSpinsAloneOnlyIfItDelaysNobody(t *testing.T) {
	if !fastpath.On {
		t.Skip("spinning alone is a fast path")
	}
	// The timer may expire before the caller has the lock, and ask it to yield. A wait does so.
	maySpin := func(cfg progress.Config, before func(*progress.Driver)) (ever bool) {
		_, d := start(t, cfg)
		for range 100 {
			d.Lock()
			require.NoError(t, d.Wait(t.Context(), new(progress.Queue), func() bool { return true }, nil))
			before(d)
			ever = ever || d.MaySpinAlone()
			d.Unlock()
		}
		return ever
	}
	spinning, nothing := progress.Config{Spin: time.Millisecond}, func(*progress.Driver) {}
	require.True(t, maySpin(spinning, nothing))
	require.False(t, maySpin(progress.Config{}, nothing), "WEFT_SPIN=0")
	require.False(t, maySpin(progress.Config{Spin: time.Millisecond, Sharing: progress.OversubscribedProcess}, nothing))
	require.False(t, maySpin(spinning, func(d *progress.Driver) { d.DeferFlush() }), "a send has yet to be flushed")
	require.False(t, maySpin(spinning, (*progress.Driver).NoteRunnable), "a goroutine wants to run")
}
