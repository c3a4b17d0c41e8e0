package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/weft-hpc/weft/internal/shortage"
)

// ErrHungUp is the end of a connection that the peer has closed.
var ErrHungUp = errors.New("its connection closed")

// An Error is the failure of a socket, with the path that the socket takes.
type Error struct {
	Err     error
	address string       // the peer's
	via     localAddress // zero if the interface is unknown
}

func (e *Error) Error() string {
	if e.via.name == "" {
		return fmt.Sprintf("%v (at %s)", e.Err, e.address)
	}
	return fmt.Sprintf("%v (at %s by %s, MTU %d)", e.Err, e.address, e.via.name, e.via.mtu)
}

func (e *Error) Unwrap() error { return e.Err }

// Blame adds the target's address and interface to err, as an [Error]. It returns nil for nil.
func (t Target) Blame(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Err: err, address: t.Address, via: t.via}
}

// PathOf describes an open connection, for [Target.Blame].
func (h Host) PathOf(c net.Conn) Target {
	path := Target{Address: fmt.Sprint(c.RemoteAddr())}
	if local, ok := c.LocalAddr().(*net.TCPAddr); ok {
		path.via, _ = h.find(local.AddrPort().Addr())
	}
	return path
}

// IsRefused reports whether a dial has reached a host where nothing listens.
func IsRefused(err error) bool { return errors.Is(err, errRefused) }

// IsUnreachable reports whether a peer has failed for a reason that leaves it
// alive, as far as anyone knows: a fault of the network, or a limit of this host.
// No launcher reports that, as it does the end of a process.
func IsUnreachable(err error) bool {
	ended := []error{ErrHungUp, io.EOF, io.ErrUnexpectedEOF, errRefused, errReset, errBrokenPipe}
	if slices.ContainsFunc(ended, func(end error) bool { return errors.Is(err, end) }) {
		return false
	}
	return shortage.Is(err) || errors.As(err, new(*Error))
}
