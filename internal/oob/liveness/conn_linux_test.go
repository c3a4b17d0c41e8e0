package liveness_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/shortage/shortagetest"
)

func TestADialerMustNameAnotherRank(t *testing.T) {
	s, reports := listen(t, 1)
	for _, rank := range []int{jobSize, math.MaxInt32, -2} {
		dialer, _ := listen(t, rank)
		assert.ErrorContains(t, dialer.Watch(t.Context(), 1, s.Address()), "protocol error", rank)
		dialer.Close(always(liveness.Quit))
	}
	twin, _ := listen(t, 1)
	assert.ErrorContains(t, twin.Watch(t.Context(), 0, s.Address()), "is rank 1, not rank 0")
	assert.Empty(t, s.Peers())
	assert.Empty(t, reports)
}

func TestAnUnknownWordIsAFailure(t *testing.T) {
	s, reports := listen(t, 0)
	peer, _ := listen(t, 1)
	require.NoError(t, s.Watch(t.Context(), 1, peer.Address()))
	_, err := dialRaw(t, 1, 0, s.Address()).Write([]byte{0x7f})
	require.NoError(t, err)
	require.Equal(t, report{1, liveness.Died}, <-reports)
	assert.ErrorContains(t, s.Cause(1), "protocol error")
}

// The two ends share this process. With no descriptor the dial fails, and with one
// the accept does.
func TestABriefShortageIsWaitedOut(t *testing.T) {
	for free := range 2 {
		a, _ := listen(t, 0)
		b, reports := listen(t, 1)
		release := shortagetest.Exhaust(t, free)
		time.AfterFunc(100*time.Millisecond, release)
		assert.NoError(t, a.Watch(t.Context(), 1, b.Address()))
		assert.Empty(t, reports)
		release()
	}
}

func TestALastingShortageIsBlamed(t *testing.T) {
	t.Setenv("WEFT_CONNECT_TIMEOUT", "100ms")
	a, _ := listen(t, 0)
	b, reports := listen(t, 1)
	release := shortagetest.Exhaust(t, 0)
	require.ErrorContains(t, a.Watch(t.Context(), 1, b.Address()), "ulimit -n")
	release()

	shortagetest.Exhaust(t, 1)
	require.Error(t, a.Watch(t.Context(), 1, b.Address()))
	require.Equal(t, report{0, liveness.Died}, <-reports)
	assert.ErrorContains(t, b.Cause(0), "ulimit -n")
}

// dialRaw authenticates as a rank, and sends nothing more.
func dialRaw(t *testing.T, rank, peer int, a liveness.Address) net.Conn {
	cfg := oob.Config{Protocol: liveness.Protocol, Secret: []byte(secret), Rank: rank}
	c, err := net.Dial("unix", a.Socket)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	_, err = cfg.Handshake(t.Context(), c, peer)
	require.NoError(t, err)
	return c
}

func TestAnAbandonedHandshakeIsNoDeath(t *testing.T) {
	m, reports := listen(t, 0)
	c := dialRaw(t, 1, 0, m.Address())
	require.NoError(t, c.(*net.UnixConn).CloseWrite())
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	assert.Empty(t, reports)
	assert.Empty(t, m.Peers())
}

func TestTheSecretIsNeverSent(t *testing.T) {
	a, _ := listen(t, 0)
	b, _ := listen(t, 1)
	published := b.Address().Encode()

	// A relay records both directions.
	relayed := b.Address()
	relayed.Socket = "@weft-test-" + rand.Text()
	l, err := net.Listen("unix", relayed.Socket)
	require.NoError(t, err)
	defer l.Close()
	watched := make(chan error)
	go func() { watched <- a.Watch(t.Context(), 1, relayed) }()
	near, err := l.Accept()
	require.NoError(t, err)
	far, err := net.Dial("unix", b.Address().Socket)
	require.NoError(t, err)
	var sent, received bytes.Buffer
	var relay sync.WaitGroup
	relay.Go(func() { _, _ = io.Copy(far, io.TeeReader(near, &sent)) })
	relay.Go(func() { _, _ = io.Copy(near, io.TeeReader(far, &received)) })
	require.NoError(t, <-watched)
	near.Close()
	far.Close()
	relay.Wait()
	assert.NotContains(t, sent.String()+received.String()+string(published), secret)

	// Nor does the recording admit anyone.
	c, _ := listen(t, 1)
	replay, err := net.Dial("unix", c.Address().Socket)
	require.NoError(t, err)
	defer replay.Close()
	_, err = replay.Write(sent.Bytes())
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, replay) // until it is dropped
	assert.Empty(t, c.Peers())
}

func TestAnotherJobIsRefused(t *testing.T) {
	m, reports := listen(t, 0)
	other, err := liveness.Listen(1, jobSize, []byte("another job's"), func(int, liveness.Reason) {})
	require.NoError(t, err)
	assert.ErrorContains(t, other.Watch(t.Context(), 0, m.Address()), "different secret")
	other.Close(always(liveness.Quit))
	assert.Empty(t, reports)
}

func TestUnauthenticatedConnectionsAreCapped(t *testing.T) {
	a, _ := listen(t, 0)
	b, _ := listen(t, 1)
	var conns []net.Conn
	for len(conns) < 300 {
		c, err := net.Dial("unix", b.Address().Socket)
		if errors.Is(err, syscall.EAGAIN) { // the backlog is full
			continue
		}
		require.NoError(t, err)
		defer c.Close()
		conns = append(conns, c)
	}
	require.NoError(t, conns[0].SetReadDeadline(time.Now().Add(oob.HandshakeTimeout/2)))
	_, err := conns[0].Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	assert.NoError(t, a.Watch(t.Context(), 1, b.Address()))
}
