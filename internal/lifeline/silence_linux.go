package lifeline

import (
	"cmp"
	"math"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// limitSilence has the kernel end a connection whose data or probes have gone
// unanswered for so long. A listener passes the limit on to those that it accepts.
func limitSilence(c syscall.RawConn, limit time.Duration) error {
	var err error
	controlErr := c.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(min(limit.Milliseconds(), math.MaxInt32)))
	})
	return cmp.Or(controlErr, os.NewSyscallError("setsockopt", err))
}
