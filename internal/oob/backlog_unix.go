//go:build unix

package oob

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasBacklog reports whether a connection waits to be accepted.
func hasBacklog(l net.Listener) (waiting bool) {
	raw, err := l.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // which fails only if l is closed
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		waiting = ready > 0
	})
	return waiting
}
