package keepalive

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// What the kernel does with a schedule is tested in build/cluster.
func TestProbesGiveUpJustWithinTheTimeout(t *testing.T) {
	for asked := time.Duration(1); asked < math.MaxInt64/2; asked += asked/7 + 1 {
		timeout := Timeout(asked)
		p := probes(timeout)
		givesUp := p.Idle + time.Duration(p.Count)*p.Interval
		require.LessOrEqual(t, givesUp, timeout)
		require.Greater(t, givesUp, timeout*3/4)
		require.Zero(t, p.Interval%time.Second)
		require.True(t, 2 <= p.Count && p.Count <= math.MaxInt8 && p.Interval <= math.MaxInt16*time.Second, "Linux would refuse %+v", p)
	}
}
