package progress

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestSendsGoAtOnceAfterTheTimerHasFlushedAShortBurst(t *testing.T) {
	d := &Driver{state: stopped} // whose polls only end the burst
	sentAtOnce := func(sends int) (n int) {
		for range sends {
			if d.DeferFlush() != fabric.More {
				n++
			}
		}
		return n
	}
	compute := func() {
		d.burst.noteTimerExpired()
		d.pollOnce()
	}

	require.Zero(t, sentAtOnce(shortBurst+1))
	compute()
	require.Zero(t, sentAtOnce(26), "after a long burst")
	compute()
	require.Equal(t, 26, sentAtOnce(26))
	compute()
	require.Equal(t, shortBurst, sentAtOnce(100))
	d.FlushDeferred()
	require.Zero(t, sentAtOnce(26), "after one that the program waited for")
}
