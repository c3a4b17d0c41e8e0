//go:build !unix

package bootstrap

import (
	"errors"
	"net"
)

func inheritedSocket(int) (net.Conn, error) {
	return nil, errors.New("this system does not pass descriptors by number")
}
