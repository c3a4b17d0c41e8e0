package launch

import (
	"time"

	"golang.org/x/sys/unix"
)

// crowdedSlack is how late the kernel may end the sleeps of ranks that outnumber
// the cores. While a Go program works, its runtime's monitor wakes every 20 µs, and
// on such a host each time takes a core from a rank.
const crowdedSlack = 500 * time.Microsecond

// slackenTimers gives that slack to the processes that this thread starts, until
// restore is called. A kernel that refuses only leaves them slower.
func slackenTimers() (restore func()) {
	old, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || time.Duration(old) >= crowdedSlack {
		return func() {}
	}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(crowdedSlack), 0, 0, 0)
	return func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(old), 0, 0, 0) }
}
