//go:build ugni && linux && cgo

package ugni

import (
	"time"
)

// uGNI has no descriptor to sleep on, so a rank that waits looks again and
// again, and less often the longer that nothing happens.
const (
	shortestSleep = 20 * time.Microsecond
	longestSleep  = 5 * time.Millisecond
)

// backOff adds at most a quarter to any long wait.
func backOff(idle time.Duration) time.Duration {
	return min(max(idle/4, shortestSleep), longestSleep)
}
