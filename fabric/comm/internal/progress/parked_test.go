package progress

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// A busyFabric has work at every poll, which takes a step of its clock.
type busyFabric struct {
	fabric.Fabric
	now, step   time.Duration
	polls, arms int
}

func (f *busyFabric) Progress() bool {
	f.now += f.step
	f.polls++
	return true
}

func (f *busyFabric) Arm() bool {
	f.arms++
	return true
}

type idleTimer struct{}

func (idleTimer) Set(time.Duration) {}
func (idleTimer) Stop()             {}
func (idleTimer) Close()            {}

// startOnBusyFabric returns a locked driver, whose clock is the fabric's.
func startOnBusyFabric(t *testing.T) (*busyFabric, *Driver) {
	f, realClock := new(busyFabric), clock
	clock = func() time.Duration { return f.now }
	t.Cleanup(func() { clock = realClock })
	d, err := New(Config{Spin: time.Second, NewTimer: func(func()) (Timer, error) { return idleTimer{}, nil }})
	require.NoError(t, err)
	d.Lock()
	d.Start(f)
	t.Cleanup(func() {
		d.Stop()
		d.Unlock()
		d.Join()
	})
	return f, d
}

func TestTheFabricIsNotArmedForAParkedSleeper(t *testing.T) {
	const waits = 10_000
	f, d := startOnBusyFabric(t)
	armsIn := func(waits int, step time.Duration) int {
		f.step, f.arms = step, 0
		for range waits {
			before := f.polls
			require.NoError(t, d.Wait(context.Background(), new(Queue), func() bool { return f.polls > before }, nil))
		}
		return f.arms
	}

	d.AddSleeper()
	require.Equal(t, 100, armsIn(100, time.Millisecond), "a program that computes between its waits")
	require.Less(t, armsIn(waits, 2*time.Microsecond), waits/10, "a ping-pong")
	require.Zero(t, armsIn(waits, 2*time.Microsecond), "more of it")
	d.AddSleeper()
	require.Equal(t, 100, armsIn(100, 2*time.Microsecond), "after a goroutine has fallen asleep")
	armsIn(waits, 2*time.Microsecond)
	d.RemoveSleeper()
	require.Equal(t, 100, armsIn(100, 2*time.Microsecond), "after one has been woken")
}
