package scaffold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSleepFollowsTheIdleTime(t *testing.T) {
	b := Backoff{Divisor: 4, Longest: time.Second}
	start := time.Unix(0, 0)
	require.Equal(t, ShortestSleep, b.Next(start))
	require.Equal(t, 2*time.Millisecond, b.Next(start.Add(8*time.Millisecond)))
	require.Equal(t, time.Second, b.Next(start.Add(time.Hour)))
	b.Reset()
	require.Equal(t, ShortestSleep, b.Next(start.Add(time.Hour)))
}
