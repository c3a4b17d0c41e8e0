package shm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/engine/link"
)

func TestStoreChoiceFollowsTheCosts(t *testing.T) {
	var s storeChoice
	// write returns how many of some periods' payloads were streamed.
	write := func(periods int, cached, streamed time.Duration) (count int) {
		for range periods * settledPeriod {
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
	const warmUp = 2 * maxVotes
	write(warmUp, 700, 800)
	require.Equal(t, 1, write(1, 700, 800), "near, only the trial streams")
	s.record(false, frameSize, 50_000)
	s.record(true, frameSize, 800)
	require.False(t, s.streaming.predicts(), "one interrupted trial changes nothing")
	write(warmUp, 2300, 800)
	require.Equal(t, settledPeriod-1, write(1, 2300, 800), "far")
	write(warmUp, 850, 800)
	require.False(t, s.streaming.predicts(), "a small gain is not worth the receiver's reading from memory")
}

func TestCacheHintsCanBeTurnedOff(t *testing.T) {
	for _, on := range []bool{true, false} {
		c, got := newConn(t)
		c.link.cfg.CacheHints = on
		hint := c.link.PrefetchHint()
		send := func(size int) {
			require.Equal(t, link.Sent, c.Send(link.Header{}, make([]byte, size), false))
		}

		for range shortPeriod {
			send(shortPayload)
			c.receive()
		}
		require.Equal(t, on, *hint != link.PrefetchHint{}, "whether the hint names any line")
		require.Equal(t, on, c.far != 0, "whether a short write was timed")

		send(shortPayload + 1)
		require.Equal(t, on, c.replySize != noReply, "whether a long write prepares for the next")
		c.receive()

		for range settledPeriod {
			send(minStreamed)
			c.receive()
		}
		require.Equal(t, on && canStream, c.stores != storeChoice{}, "whether streaming stores were tried")
		require.Len(t, got.headers, shortPeriod+1+settledPeriod)
	}
}
