package progress

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCallsThatNeverWaitPollByTheClock(t *testing.T) {
	const calls = 10_000
	f, d := startOnBusyFabric(t)
	pollsIn := func(step time.Duration) int {
		f.polls = 0
		for range calls {
			f.now += step
			due, before := d.PollIsDue(), f.polls
			d.PollIfDue()
			require.Equal(t, due, f.polls > before)
		}
		return f.polls
	}
	require.Equal(t, calls, pollsIn(2*checkTime), "a program that computes between its calls")
	require.InEpsilon(t, calls/10, pollsIn(checkTime/10), 0.5)
	require.Less(t, pollsIn(checkTime/1000), calls/100, "a ping-pong")

	f.polls = 0
	d.DeferFlush()
	d.PollIfDue()
	require.Equal(t, 1, f.polls, "a deferred flush is always due")
}

// Their polls keep the timer from expiring, which would have freed the spare processor.
func TestCallsThatNeverWaitLetOtherGoroutinesRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	f, d := startOnBusyFabric(t)
	var ran atomic.Bool
	go ran.Store(true)
	for range 100 {
		f.now += d.takeover / 4
		d.PollIfDue()
	}
	require.True(t, ran.Load())
}
