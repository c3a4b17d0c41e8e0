//go:build unix

package bench

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var epoch = time.Now()

// fineTime reads a monotonic clock that can time a single call.
func fineTime() time.Duration { return time.Since(epoch) }

// cpuTime is the user and system time that this process has used.
func cpuTime() (time.Duration, error) {
	var u syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), os.NewSyscallError("getrusage", err)
}

// threadTime is cpuTime for the calling thread alone.
func threadTime() (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return time.Duration(t.Nano()), err
}
