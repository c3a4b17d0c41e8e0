package progress

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/host"
)

// A timerLog is a Timer that never expires, and lists its settings.
type timerLog []time.Duration

func (l *timerLog) Set(d time.Duration) { *l = append(*l, d) }
func (*timerLog) Stop()                 {}
func (*timerLog) Close()                {}

type idleSource struct{}

func (idleSource) Progress() bool { return false }
func (idleSource) Arm() bool      { return true }

func TestTheTimerIsExtendedOnlyDuringAWaitAmongLongTurns(t *testing.T) {
	if !host.Yields {
		t.Skip("a waiter cannot yield its core on this system")
	}
	defer func(real func() time.Duration) { clock = real }(clock)
	for turns, extended := range map[time.Duration]bool{longTurns / 2: false, 2 * longTurns: true} {
		now := time.Second
		clock = func() time.Duration { now += turns; return now }
		var settings timerLog
		newTimer := func(func()) (Timer, error) { return &settings, nil }
		d, err := New(Config{Spin: time.Hour, Sharing: OversubscribedHost, RanksPerCore: 4, NewTimer: newTimer})
		require.NoError(t, err)
		d.fabric, d.cpu.migrationInterval = idleSource{}, time.Hour
		d.Lock()
		d.becomeTimed()
		looks := 0
		require.NoError(t, d.Wait(t.Context(), new(Queue), func() bool { looks++; return looks > 10 }, nil))
		require.Equal(t, extended, slices.Contains(settings, extendedTakeover))
		require.Equal(t, oversubscribedTakeover, settings[len(settings)-1])
	}
}
