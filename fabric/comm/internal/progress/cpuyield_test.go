package progress

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/host"
)

func TestAWaiterBacksOffOnlyAfterTwoLongYields(t *testing.T) {
	const free, short, long = time.Microsecond, 100 * time.Microsecond, 5 * time.Millisecond
	among := func(between time.Duration) []time.Duration {
		return slices.Concat([]time.Duration{long}, slices.Repeat([]time.Duration{between}, suspectYields), []time.Duration{long})
	}
	defer func(real func() time.Duration) { clock = real }(clock)
	for name, test := range map[string]struct {
		yields   []time.Duration
		backsOff bool
	}{
		"one":                           {[]time.Duration{short, long}, false},
		"two":                           {[]time.Duration{long, short, long}, true},
		"two among many to waiters":     {among(short), false},
		"two among many that gave none": {among(free), true},
	} {
		c := cpuYielder{oversubscribed: true, ranksPerCore: 4, migrationInterval: time.Hour}
		for _, took := range test.yields {
			var now time.Duration
			clock = func() time.Duration { now += took; return now }
			assert.True(t, c.yield(new(waiter)), name)
		}
		assert.Equal(t, test.backsOff, !c.yield(new(waiter)), name)
	}
}

func TestAWaiterThatHasBeenCopyingExpectsLongYieldsForAWhile(t *testing.T) {
	const long = 5 * time.Millisecond
	defer func(real func() time.Duration) { clock = real }(clock)
	now := time.Second
	clock = func() time.Duration { now += long; return now }
	c := cpuYielder{oversubscribed: true, ranksPerCore: 4, migrationInterval: time.Hour}
	var copying waiter
	for range 100 {
		assert.True(t, c.yield(&copying))
		c.noteWork(copying.resumedAt)
	}
	now += copyingTime
	for range 2 {
		assert.True(t, c.yield(new(waiter)))
	}
	assert.False(t, c.yield(new(waiter)))
}

func TestOnlyShortTurnsOnACrowdedCoreLetYieldsGoUntimed(t *testing.T) {
	const free, short, copying, long = time.Microsecond, 10 * time.Microsecond, 2 * copyingTurn, 5 * time.Millisecond
	defer func(real func() time.Duration) { clock = real }(clock)
	for name, test := range map[string]struct {
		oversubscribed bool
		yields         []time.Duration
		untimed        int
	}{
		"short":             {true, []time.Duration{short, short}, untimedYields},
		"a core of its own": {false, []time.Duration{short}, 0},
		"free since":        {true, []time.Duration{short, free}, 0},
		"copying since":     {true, []time.Duration{short, copying}, 0},
		"soon after a long": {true, []time.Duration{long, short}, 0},
	} {
		c := cpuYielder{oversubscribed: test.oversubscribed, ranksPerCore: 4, migrationInterval: time.Hour}
		for _, took := range test.yields {
			var now time.Duration
			clock = func() time.Duration { now += took; return now }
			c.yield(new(waiter))
		}
		untimed := 0
		for c.takeUntimed() {
			untimed++
		}
		assert.Equal(t, test.untimed, untimed, name)
	}
}

// A slowSource does something in its first poll, which takes a time on the test's clock.
type slowSource struct {
	idleSource
	now   *time.Duration
	first time.Duration
	polls int
}

func (s *slowSource) Progress() bool {
	s.polls++
	if s.polls == 1 {
		*s.now += s.first
	}
	return s.polls == 1
}

func TestAWaiterWhoseFirstPollCopiesIsSlowToSleep(t *testing.T) {
	if !host.Yields {
		t.Skip("a waiter cannot yield its core on this system")
	}
	defer func(real func() time.Duration) { clock = real }(clock)
	pollsBeforeSleep := func(firstPoll time.Duration, backoff int) int {
		now := time.Second
		clock = func() time.Duration { now += 2 * switchTime; return now }
		newTimer := func(func()) (Timer, error) { return new(timerLog), nil }
		d, err := New(Config{Spin: time.Millisecond, Sharing: OversubscribedHost, RanksPerCore: 4, NewTimer: newTimer})
		require.NoError(t, err)
		f := &slowSource{now: &now, first: firstPoll}
		d.fabric, d.cpu.migrationInterval, d.cpu.backoff = f, time.Hour, backoff
		d.Lock()
		d.becomeTimed()
		never, always := func() bool { return false }, func() bool { return true }
		require.NoError(t, d.WaitChecking(t.Context(), new(Queue), never, always, nil))
		return f.polls
	}
	usual := pollsBeforeSleep(0, 0)
	assert.Less(t, pollsBeforeSleep(0, backoffSleeps), usual/10)
	for _, backoff := range []int{0, backoffSleeps} {
		assert.InEpsilon(t, copyingSpins*usual, pollsBeforeSleep(2*copyingTurn, backoff), 0.25, "with a backoff of %d", backoff)
	}
}
