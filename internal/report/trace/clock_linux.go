package trace

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// monotonicClock returns a name for CLOCK_MONOTONIC, and how far that is ahead of [Now].
func monotonicClock() (name string, ahead int64, ok bool) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", 0, false
	}
	namespace, _ := os.Readlink("/proc/self/ns/time") // there is none before Linux 5.6

	// The quickest of a few readings is one that nothing has interrupted.
	quickest := int64(math.MaxInt64)
	for range 16 {
		var reading unix.Timespec
		before := Now()
		err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &reading)
		took := Now() - before
		if err != nil {
			return "", 0, false
		}
		if took < quickest {
			quickest, ahead = took, reading.Nano()-(before+took/2)
		}
	}
	return string(boot) + namespace, ahead, true
}
