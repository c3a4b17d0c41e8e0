package shortage

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

// An Acceptor accepts a listener's connections, on one goroutine.
//
// A connection that cannot be accepted stays in the backlog, where its dialer
// waits for ever and the listener cannot learn who that is. So an Acceptor keeps
// one descriptor in reserve, with which to take the connection and refuse it.
type Acceptor struct {
	listener net.Listener
	timeout  time.Duration
	reserve  *os.File  // nil while it is spent
	since    time.Time // when a shortage began to keep a dialer waiting, or zero
}

// NewAcceptor returns an Acceptor that keeps a dialer waiting for up to timeout.
func NewAcceptor(l net.Listener, timeout time.Duration) *Acceptor {
	a := &Acceptor{listener: l, timeout: timeout}
	a.takeReserve()
	return a
}

// Accept returns the next connection, or an error in one of three cases:
//
//   - With a connection, a shortage has outlasted the timeout. The caller refuses
//     the dialer, and closes the connection before it calls Accept again.
//   - With none, and matching [net.ErrClosed], the listener has been closed.
//   - With none otherwise, not even the reserve has helped.
func (a *Acceptor) Accept() (net.Conn, error) {
	for {
		a.takeReserve()
		c, err := a.listener.Accept()
		switch {
		case err == nil, errors.Is(err, net.ErrClosed):
			a.since = time.Time{}
			return c, err
		case !Is(err), !hasBacklog(a.listener):
			// Linux reports a shortage even if nobody is dialling. Any other
			// error concerns one connection, which has ended.
			a.since = time.Time{}
		case a.since.IsZero():
			a.since = time.Now()
		case time.Since(a.since) > a.timeout:
			// The time is not started again, or k dialers would wait for k timeouts.
			return a.acceptWithReserve(), lasted(a.timeout, err)
		}
		time.Sleep(retryPause)
	}
}

// acceptWithReserve returns nil if that fails too. It tries a few times, since another
// goroutine may hold the freed descriptor for a moment.
func (a *Acceptor) acceptWithReserve() (c net.Conn) {
	a.spendReserve()
	_ = Retry(context.Background(), 10*retryPause, func() (err error) { // the caller has the cause
		c, err = a.listener.Accept()
		return err
	})
	return c
}

// Close closes the listener and frees the reserve. Call it after the last Accept.
func (a *Acceptor) Close() {
	a.listener.Close()
	a.spendReserve()
}

func (a *Acceptor) takeReserve() {
	if a.reserve == nil {
		a.reserve, _ = os.Open(os.DevNull) // the next Accept tries again
	}
}

func (a *Acceptor) spendReserve() {
	if a.reserve != nil {
		a.reserve.Close()
		a.reserve = nil
	}
}
