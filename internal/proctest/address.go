package proctest

import (
	"errors"
	"net"
	"testing"
)

// FreeAddress returns an address on loopback for a rank to listen at. A connection is left in
// TIME_WAIT there, so that for the next minute the system gives the port to nobody who asks for any.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	dialed, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(accepted.Close(), dialed.Close()); err != nil { // the end that closes first waits
		t.Fatal(err)
	}
	return l.Addr().String()
}
