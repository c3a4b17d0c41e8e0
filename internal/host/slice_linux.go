package host

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// SetTimeSlice asks the kernel to give each of this process's threads the core for d at a
// time, and returns how long that was before. Their share of it stays the same, and new
// threads inherit the setting. Linux has this from 6.12 on, with no privilege. Where it
// has not, or the process has another policy, nothing changes and the result is zero.
func SetTimeSlice(d time.Duration) (old time.Duration) {
	threads, _ := os.ReadDir("/proc/self/task") // without it the slices stay as they are
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		attr, err := unix.SchedGetAttr(id, 0)
		if err != nil || attr.Policy != unix.SCHED_NORMAL || attr.Runtime == 0 {
			continue
		}
		was := time.Duration(attr.Runtime)
		attr.Runtime = uint64(d)
		if unix.SchedSetAttr(id, attr, 0) == nil {
			old = max(old, was)
		}
	}
	return old
}
