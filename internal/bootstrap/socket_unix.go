//go:build unix

package bootstrap

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// inheritedSocket takes over a socket that the launcher left open for this
// process. The result is close-on-exec and waits in the network poller.
//
// A process may inherit the number without the descriptor, and by now have
// something else there. That is left untouched.
func inheritedSocket(fd int) (net.Conn, error) {
	// Whatever Go opens is close-on-exec, and nothing inherited can be.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, errors.New("no such descriptor was inherited")
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return nil, errors.New("the descriptor is not a stream socket")
	}
	f := os.NewFile(uintptr(fd), "PMI_FD")
	defer f.Close()
	return net.FileConn(f)
}
