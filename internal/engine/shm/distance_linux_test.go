package shm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStoreChoiceFollowsTheCosts(t *testing.T) {
	var s storeChoice
	// write returns how many of some periods' payloads were streamed.
	write := func(periods int, cached, streamed time.Duration) (count int) {
		for range periods * largePeriod {
			streams, trial := s.next()
			took := cached
			if streams {
				took, count = streamed, count+1
			}
			if trial {
				s.record(streams, frameSize, took)
			}
		}
		return count
	}
	const settle = 2 * maxVotes
	write(settle, 700, 800)
	require.Equal(t, 1, write(1, 700, 800), "near, only the trial streams")
	write(1, 50_000, 800)
	require.Equal(t, 1, write(1, 700, 800), "one interrupted trial changes nothing")
	write(settle, 2300, 800)
	require.Equal(t, largePeriod-1, write(1, 2300, 800), "far")
	write(settle, 850, 800)
	require.False(t, s.streaming.holds(), "a small gain is not worth the receiver's reading from memory")
}
