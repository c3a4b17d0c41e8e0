package oob

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/weft-hpc/weft/internal/shortage"
)

// acceptPause follows a failed accept.
const acceptPause = 20 * time.Millisecond

// accept hands l's connections to handle, until l is closed or can accept no more.
//
// A connection that cannot be accepted stays in the backlog, where its dialer would wait
// for ever and this rank cannot learn who that is. So accept holds one descriptor in
// reserve. Once a shortage has outlasted ConnectTimeout, it spends the reserve on each
// waiting dialer in turn, for handle to refuse. The reserve is nil while it is spent.
func (s *Server) accept(l net.Listener, reserve *os.File, handle func(*Request)) {
	defer l.Close()
	defer func() { reserve.Close() }()
	var since time.Time // when a shortage began to keep a dialer waiting, or zero
	for {
		if reserve == nil {
			reserve = openReserve()
		}
		c, err := l.Accept()
		if err == nil {
			since = time.Time{}
			entry := s.addPending(c)
			s.tasks.Go(func() { s.authenticate(&Request{Conn: c}, entry, handle) })
			continue
		}
		if errors.Is(err, net.ErrClosed) {
			return
		}
		notify(s.OnAcceptError, err)

		switch {
		case !shortage.Is(err), !hasBacklog(l):
			// Linux reports a shortage even if nobody is dialling. Any other
			// error concerns one connection, which has ended.
			since = time.Time{}
		case since.IsZero():
			since = time.Now()
		case time.Since(since) > s.ConnectTimeout:
			// since is not reset, or k dialers would wait for k timeouts.
			reserve.Close()
			reserve = nil
			if !s.refuseNext(l, shortage.GaveUp(s.ConnectTimeout, err), handle) {
				return
			}
		}
		time.Sleep(acceptPause)
	}
}

// refuseNext accepts a connection with the descriptor that has just been freed, and
// returns once that is free again. It reports whether it could.
func (s *Server) refuseNext(l net.Listener, cause error, handle func(*Request)) bool {
	var c net.Conn
	// Another goroutine may hold the descriptor for a moment.
	err := shortage.Retry(context.Background(), 10*acceptPause, func() (err error) {
		c, err = l.Accept()
		return err
	})
	if err == nil {
		s.authenticate(&Request{Conn: c, Shortage: cause}, s.addPending(c), handle)
	} else if !errors.Is(err, net.ErrClosed) {
		notify(s.OnFailure, cause)
	}
	return err == nil
}

// openReserve returns nil if no descriptor is free.
func openReserve() *os.File {
	f, _ := os.Open(os.DevNull)
	return f
}

func notify(hook func(error), err error) {
	if hook != nil {
		hook(err)
	}
}
