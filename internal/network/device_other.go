//go:build !linux

package network

import (
	"errors"
	"net"
	"syscall"
)

// bindToDevice leaves the interface to follow from the socket's source address.
func bindToDevice(syscall.RawConn, string) error { return nil }

func listenOnDevice(net.Listener, string, string) (net.Listener, error) {
	return nil, errors.ErrUnsupported
}
