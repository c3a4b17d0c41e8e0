package oob

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/shortage/shortagetest"
)

// impatient returns a Server that soon gives up on a shortage, and a channel for OnFailure.
func impatient(t *testing.T) (*Server, chan error) {
	failures := make(chan error, 1)
	s := &Server{Config: config(1), OnFailure: func(err error) { failures <- err }}
	s.ConnectTimeout = 10 * time.Millisecond
	t.Cleanup(s.Close)
	return s, failures
}

func TestAShortageWithNoDialerIsNoFailure(t *testing.T) {
	s, failures := impatient(t)
	l, reserve := listen(t), openReserve()
	attempts := 0
	s.OnAcceptError = func(err error) {
		assert.ErrorIs(t, err, syscall.EMFILE)
		attempts++
		if attempts == 5 {
			l.Close()
		}
	}
	shortagetest.Exhaust(t, 0)
	s.accept(l, reserve, func(*Request) { t.Error("nobody has dialled") })
	assert.Equal(t, 5, attempts)
	assert.Empty(t, failures)
}

func TestTheReserveServesEachDialerInTurn(t *testing.T) {
	s, failures := impatient(t)
	l, reserve := listen(t), openReserve()
	conns := []net.Conn{connect(t, l), connect(t, l)}
	shortagetest.Exhaust(t, 0)
	s.tasks.Go(func() {
		s.accept(l, reserve, func(r *Request) {
			assert.ErrorContains(t, r.Shortage, "ulimit -n")
			assert.NoError(t, r.Reply(9))
			r.Conn.Close()
		})
	})
	defer l.Close()
	for _, c := range conns {
		r, err := config(0).Handshake(t.Context(), c, 1)
		require.NoError(t, err)
		assert.Equal(t, Verdict(9), r.Verdict)
	}
	assert.Empty(t, failures)
}

// A fullHost is a listener on a host whose table of files is full.
type fullHost struct{ *net.TCPListener }

func (fullHost) Accept() (net.Conn, error) { return nil, syscall.ENFILE }

func TestAShortageThatTheReserveDoesNotCure(t *testing.T) {
	s, failures := impatient(t)
	l := listen(t)
	c := connect(t, l)
	s.Serve(fullHost{l.(*net.TCPListener)}, func(*Request) { t.Error("nothing can have been accepted") })
	assert.ErrorContains(t, <-failures, "fs.file-max")
	_, err := c.Read(make([]byte, 1))
	assert.Error(t, err, "the dialer must not be left waiting")
}
