package mesh

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "the secret of the job under test"

// An outcome is what became of a peer.
type outcome struct {
	peer int
	conn net.Conn
	err  error
}

// A node is a Mesh on loopback, and the host and carrier that it reports to.
type node struct {
	link.Host
	mesh     *Mesh
	address  string
	outcomes chan outcome
}

func newNode(t *testing.T, rank int, secret string) *node {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := &node{address: l.Addr().String(), outcomes: make(chan outcome, 8)}
	n.mesh = New(Config{
		Rank: rank, Size: 4, Secret: []byte(secret), Host: n, Logger: slog.New(slog.DiscardHandler), Timeout: time.Minute,
	})
	n.mesh.Serve(l, n)
	t.Cleanup(n.mesh.Close)
	return n
}

func (n *node) Post(f func())              { f() }
func (n *node) Failed(peer int, err error) { n.outcomes <- outcome{peer: peer, err: err} }

func (n *node) Adopt(_ context.Context, peer int, c net.Conn, _ time.Duration) error {
	n.outcomes <- outcome{peer: peer, conn: c}
	return nil
}

func (n *node) connect(peer int, addresses ...string) {
	route := Route{Carrier: n}
	for _, address := range addresses {
		route.Targets = append(route.Targets, network.Target{Network: "tcp", Address: address})
	}
	n.mesh.Connect(peer, func(context.Context, int) (Route, error) { return route, nil })
}

func (n *node) next(t *testing.T) outcome {
	t.Helper()
	select {
	case o := <-n.outcomes:
		return o
	case <-time.After(time.Minute):
		require.FailNow(t, "neither a connection nor a failure was reported")
		return outcome{}
	}
}

// requireJoined checks that ranks 0 and 1 each got one end of one connection.
func requireJoined(t *testing.T, a, b *node) {
	t.Helper()
	atA, atB := a.next(t), b.next(t)
	require.NoError(t, atA.err)
	require.NoError(t, atB.err)
	defer atA.conn.Close()
	defer atB.conn.Close()
	assert.Equal(t, [2]int{1, 0}, [2]int{atA.peer, atB.peer})
	assert.Equal(t, atA.conn.LocalAddr().String(), atB.conn.RemoteAddr().String())

	a.mesh.Close()
	b.mesh.Close()
	assert.Empty(t, a.outcomes)
	assert.Empty(t, b.outcomes)
}

func TestBothSidesConnectAtOnce(t *testing.T) {
	for range 100 {
		a, b := newNode(t, 0, secret), newNode(t, 1, secret)
		var both sync.WaitGroup
		both.Go(func() { a.connect(1, b.address) })
		both.Go(func() { b.connect(0, a.address) })
		both.Wait()
		requireJoined(t, a, b)
	}
}

func TestWrongSecretIsRefusedWithItsCause(t *testing.T) {
	a, b := newNode(t, 0, secret), newNode(t, 1, "another job's")
	a.connect(1, b.address)
	require.ErrorContains(t, a.next(t).err, "different secret")
	b.mesh.Close()
	assert.Empty(t, b.outcomes)
}

func TestReachingAnotherRankIsNoticed(t *testing.T) {
	a, c := newNode(t, 0, secret), newNode(t, 2, secret)
	a.connect(1, c.address)
	require.ErrorContains(t, a.next(t).err, "is rank 2, not rank 1")
	c.mesh.Close()
	assert.Empty(t, c.outcomes)
}

// impostor listens, and hands each connection to serve.
func impostor(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			serve(c)
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	})
	t.Cleanup(func() {
		l.Close()
		running.Wait()
	})
	return l.Addr().String()
}

// greeting returns the first message of a handshake.
func greeting(version, from, to uint32) []byte {
	g := slices.Clone(protocol.Magic[:])
	for _, n := range []uint32{version, from, to} {
		g = binary.LittleEndian.AppendUint32(g, n)
	}
	return append(g, make([]byte, 16)...)
}

func TestListenersThatAreNotThePeer(t *testing.T) {
	for want, reply := range map[string][]byte{
		"wire version 8":   greeting(protocol.Version+1, 1, 0),
		"Weft's protocol":  bytes.Repeat([]byte("HTTP/1.1"), 8),
		"different secret": append(greeting(protocol.Version, 1, 0), bytes.Repeat([]byte{byte(accepted)}, 33)...),
	} {
		address := impostor(t, func(c net.Conn) { _, _ = c.Write(reply) })
		a := newNode(t, 0, secret)
		a.connect(1, address)
		assert.ErrorContains(t, a.next(t).err, want)
	}
}

func TestLaterAddressesAreTried(t *testing.T) {
	silent := impostor(t, func(net.Conn) {})
	a, b, other := newNode(t, 0, secret), newNode(t, 1, secret), newNode(t, 2, secret)
	a.connect(1, other.address, silent, b.address)
	requireJoined(t, a, b)
}

func TestAPeerThatIsGoneFails(t *testing.T) {
	a, b := newNode(t, 0, secret), newNode(t, 1, secret)
	b.mesh.Close()
	a.connect(1, b.address)
	got := a.next(t)
	assert.Equal(t, 1, got.peer)
	assert.ErrorContains(t, got.err, b.address)
}

func TestAPeerThatHasBeenGivenUpIsTold(t *testing.T) {
	a, b, other := newNode(t, 0, secret), newNode(t, 1, secret), newNode(t, 2, secret)
	a.connect(1, other.address)
	require.Error(t, a.next(t).err)
	b.connect(0, a.address)
	assert.ErrorContains(t, b.next(t).err, "has given up on this rank")
}

// Close ends the rank's own dials, which fails their peers, before it stops listening. Such a peer must find
// the rank gone. If it were told that it had been given up, it would take the rank for alive and out of reach.
func TestARankThatIsClosingGivesNobodyUp(t *testing.T) {
	closing, peer := newNode(t, 0, secret), newNode(t, 1, secret)
	closing.mesh.Connect(1, func(ctx context.Context, _ int) (Route, error) {
		<-ctx.Done()
		return Route{}, ctx.Err()
	})
	closing.mesh.cancel() // which is how Close begins
	require.ErrorIs(t, closing.next(t).err, context.Canceled)

	c, err := net.Dial("tcp", closing.address)
	require.NoError(t, err)
	defer c.Close()
	_, err = peer.mesh.server.Handshake(t.Context(), c, 0)
	require.ErrorIs(t, err, io.EOF)
}

func TestUnauthenticatedConnectionsDoNotDisturb(t *testing.T) {
	a, b := newNode(t, 0, secret), newNode(t, 1, secret)
	plausible := greeting(protocol.Version, 0, 1)
	// More than a listener keeps, and fewer than a limit of 1024 open files allows.
	for i := range 400 {
		c, err := net.Dial("tcp", b.address)
		require.NoError(t, err)
		defer c.Close()
		// The listener may hang up first, so a write can fail.
		switch i % 4 {
		case 0:
			_, _ = c.Write(bytes.Repeat([]byte{byte(i)}, 100))
		case 1:
			_, _ = c.Write(slices.Concat(plausible, make([]byte, 32)))
		case 2:
			_, _ = c.Write(plausible[:7])
		}
	}
	a.connect(1, b.address)
	requireJoined(t, a, b)
}
