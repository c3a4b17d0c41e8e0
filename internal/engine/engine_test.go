package engine

import (
	"bytes"
	"flag"
	"log"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// TestMain makes the property tests repeatable. Flags still override this.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// One size for each protocol.
const (
	eagerSize      = 80
	fragmentsSize  = 250
	eagerGetSize   = 600
	rendezvousSize = 5000
)

const roomy = 64 << 20 // an unmatched limit that a test does not reach

var noise = func() []byte {
	b := make([]byte, 1<<17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}()

// filling returns the contents of a message, which are read-only.
func filling(serial, size int) []byte { return noise[serial%(1<<16):][:size] }

// A call is an Op that a test has started.
type call struct {
	fabric.Op
	done, inline bool
	onDone       func()
}

func (n *node) begin(c *call, method func(*fabric.Op) bool) *call {
	finish := func(*fabric.Op) {
		require.False(n.net.t, c.done, "a second completion")
		c.done = true
		if c.onDone != nil {
			c.onDone()
		}
	}
	c.Done, c.Err, c.Handle = finish, errCut, 1 // the last two are junk
	c.inline = method(&c.Op)
	if c.inline {
		finish(&c.Op)
	}
	return c
}

// send sends filling(tag, size), and wipes the buffer once it may.
func (n *node) send(peer, tag, size int, flags fabric.Flags) *call {
	buf := bytes.Clone(filling(tag, size))
	op := fabric.Op{Envelope: fabric.Envelope{Peer: peer, Tag: tag}, Flags: flags, Buf: buf}
	return n.begin(&call{Op: op, onDone: func() { clear(buf) }}, n.Send)
}

func (n *node) recv(peer, tag, size int) *call {
	return n.begin(&call{Op: fabric.Op{Envelope: fabric.Envelope{Peer: peer, Tag: tag}, Buf: make([]byte, size)}}, n.Recv)
}

func (n *node) flush(peer int) *call {
	return n.begin(&call{Op: fabric.Op{Envelope: fabric.Envelope{Peer: peer}}}, n.Flush)
}

// protocols returns how many messages the node has sent by each.
func (n *node) protocols() map[string]int64 {
	counts := make(map[string]int64)
	for _, t := range n.Stats().Sent {
		counts[t.Protocol] += t.Messages
	}
	return counts
}

// connect joins rank 0 to every other, and leaves no message behind.
func (n *network) connect() {
	for peer := 1; peer < len(n.nodes); peer++ {
		n.nodes[0].dial(peer)
	}
	n.drain()
}

// newPair returns two ranks that are connected.
func newPair(t testing.TB, canGet bool) (net *network, a, b *node) {
	net = newNetwork(t, 2, roomy)
	net.canGet = canGet
	net.connect()
	return net, net.nodes[0], net.nodes[1]
}

func withAndWithoutGet(t *testing.T, f func(t *testing.T, canGet bool)) {
	t.Run("get", func(t *testing.T) { f(t, true) })
	t.Run("frames", func(t *testing.T) { f(t, false) })
}

func requireDone(t testing.TB, calls ...*call) {
	t.Helper()
	for i, c := range calls {
		require.True(t, c.done, "call %d is pending", i)
		require.NoError(t, c.Err, "call %d", i)
	}
}

func requirePending(t testing.TB, calls ...*call) {
	t.Helper()
	for i, c := range calls {
		require.False(t, c.done, "call %d has completed, with error %v", i, c.Err)
	}
}

// requireReceived requires the whole of a message that send made.
func requireReceived(t testing.TB, c *call, tag, size int) {
	t.Helper()
	requireDone(t, c)
	require.Equal(t, [2]int{tag, size}, [2]int{c.Tag, c.Size}, "tag and size")
	require.True(t, bytes.Equal(filling(tag, size), c.Buf[:size]), "contents")
}

func requirePeerFailed(t testing.TB, peer int, calls ...*call) {
	t.Helper()
	for i, c := range calls {
		require.True(t, c.done, "call %d is pending", i)
		var pe *fabric.PeerError
		require.ErrorAs(t, c.Err, &pe, "call %d", i)
		require.Equal(t, peer, pe.Rank)
	}
}

func TestArmRefusesWhileThereIsWork(t *testing.T) {
	_, a, _ := newPair(t, false)
	require.True(t, a.Arm())

	woken, ran := false, false
	a.Init(func() { woken = true })
	a.Post(func() { ran = true })
	require.True(t, woken)
	require.False(t, a.Arm(), "a task is posted")
	require.True(t, a.Progress())
	require.True(t, ran)
	require.True(t, a.Arm())

	a.Failed(1, errCut)
	require.False(t, a.Arm(), "a failure is unreported")
	require.True(t, a.Progress())
	require.True(t, a.Arm())
}

type prefetchingLink struct {
	link.Link
	hint link.PrefetchHint
}

func (l *prefetchingLink) PrefetchHint() *link.PrefetchHint { return &l.hint }

func TestALinksPrefetchHintIsPassedUp(t *testing.T) {
	e := New(Config{Config: fabric.Config{Size: 1}})
	var plain struct{ link.Link }
	e.Start(nil, plain)
	require.Equal(t, new(link.PrefetchHint), e.PrefetchHint(), "no link keeps one")

	prefetching := new(prefetchingLink)
	e.Start(nil, plain, prefetching)
	require.Same(t, &prefetching.hint, e.PrefetchHint())
}
