package launch

import (
	"time"

	"golang.org/x/sys/unix"
)

// oversubscribedSlack is how late the kernel may end the sleeps of ranks that outnumber
// the cores. While a Go program works, its runtime's monitor wakes every 20 µs, and
// on such a host each time takes a core from a rank.
const oversubscribedSlack = 500 * time.Microsecond

// raiseTimerSlack gives oversubscribedSlack to the processes that this thread starts, until
// restore is called. A kernel that refuses only leaves them slower.
func raiseTimerSlack() (restore func()) {
	old, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || time.Duration(old) >= oversubscribedSlack {
		return func() {}
	}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(oversubscribedSlack), 0, 0, 0)
	return func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(old), 0, 0, 0) }
}
