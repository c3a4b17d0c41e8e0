package network

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// bindToDevice has a socket send and receive by one interface alone. Before Linux
// 5.7 that needs CAP_NET_RAW.
func bindToDevice(c syscall.RawConn, name string) error {
	return setRawOption(c, func(fd int) error { return unix.BindToDevice(fd, name) })
}

// listenOnDevice opens a second listener on l's port, bound to an interface. The
// kernel gives it the connections that arrive there, and their replies leave there.
//
// The two share the port by SO_REUSEPORT. Since l was opened without that, as is
// every rank's first listener, no other rank can take the port too.
func listenOnDevice(l net.Listener, address, name string) (net.Listener, error) {
	if err := SetOption(l.(syscall.Conn), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1); err != nil {
		return nil, err
	}
	reusePort := func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }
	config := listenConfig()
	config.Control = func(_, _ string, c syscall.RawConn) error {
		return errors.Join(setRawOption(c, reusePort), bindToDevice(c, name))
	}
	return config.Listen(context.Background(), "tcp", address)
}

// SetOption sets an integer option of an open socket.
func SetOption(c syscall.Conn, level, option, value int) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return setRawOption(raw, func(fd int) error { return unix.SetsockoptInt(fd, level, option, value) })
}

func setRawOption(c syscall.RawConn, set func(fd int) error) error {
	var setErr error
	err := c.Control(func(fd uintptr) { setErr = set(int(fd)) })
	return errors.Join(err, os.NewSyscallError("setsockopt", setErr))
}
