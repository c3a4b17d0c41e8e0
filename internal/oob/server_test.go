package oob

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "open sesame"

func config(rank int) Config {
	return Config{
		Protocol: Protocol{"test", [4]byte([]byte("TEST")), 1}, Secret: []byte(secret), Rank: rank, Size: 2,
		ConnectTimeout: time.Minute, DialTimeout: time.Minute,
	}
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func connect(t *testing.T, l net.Listener) net.Conn {
	c, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// replyWith returns a handler that gives every dialer one verdict.
func replyWith(t *testing.T, v Verdict) func(*Request) {
	return func(r *Request) {
		assert.NoError(t, r.Reply(v))
		r.Conn.Close()
	}
}

func TestTheOldestUnauthenticatedConnectionIsDropped(t *testing.T) {
	s := &Server{Config: config(1), ExtraPending: 3}
	defer s.Close()
	l := listen(t)
	s.Serve(l, replyWith(t, 7))
	oldest, second := connect(t, l), connect(t, l)
	for range maxPending + s.ExtraPending - 1 {
		connect(t, l)
	}
	require.NoError(t, oldest.SetReadDeadline(time.Now().Add(HandshakeTimeout/2)))
	_, err := oldest.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	_, err = config(0).Handshake(t.Context(), second, 1)
	assert.NoError(t, err)
}

func TestShutdownAnswersDialersThatHaveConnected(t *testing.T) {
	s := &Server{Config: config(1)}
	l := listen(t)
	c := connect(t, l)
	s.Serve(l, replyWith(t, 7))
	if !hasBacklog(l) { // or this system cannot tell
		require.Eventually(t, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.pending.Len() == 1
		}, time.Minute, time.Millisecond)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.Shutdown(time.Now().Add(time.Minute))
	}()
	r, err := config(0).Handshake(t.Context(), c, 1)
	require.NoError(t, err)
	assert.Equal(t, Verdict(7), r.Verdict)
	<-done
}
