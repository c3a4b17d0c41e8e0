package shm

import (
	"bytes"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/link"
)

// A tap is the engine at one end of a conn.
type tap struct {
	link.Receiver
	link.Host
	headers  []link.Header
	payloads [][]byte
	failure  error
}

func (t *tap) Deliver(h link.Header, payload []byte) bool {
	t.headers, t.payloads = append(t.headers, h), append(t.payloads, bytes.Clone(payload))
	return true
}

func (t *tap) Failed(_ int, cause error) { t.failure = cause }

// newConn returns a conn to itself.
func newConn(t *testing.T) (*conn, *tap) {
	got := new(tap)
	l := &Link{host: got, home: new(home)}
	c := &conn{link: l, receiver: got, peerHome: l.home, socket: new(net.UnixConn)}
	c.out, c.in = newRings(t)
	l.hot = []*conn{c}
	return c, got
}

func TestBurstsKeepTheirOrder(t *testing.T) {
	c, got := newConn(t)
	random := rand.New(rand.NewPCG(5, 6))
	sizes := []int{0, 8, 8, 8, shortPayload, maxBundled, maxBundled + 1, frameSize}
	for range 500 {
		var want tap
		for range random.IntN(100) {
			h := link.Header{Word: random.Uint64(), ID: random.Uint64()}
			payload := bytes.Repeat([]byte{byte(h.ID)}, sizes[random.IntN(1+random.IntN(len(sizes)))])
			if c.Send(h, payload, random.IntN(20) > 0) == link.Sent {
				want.Deliver(h, payload)
			}
		}
		require.Equal(t, len(want.headers) == 0, c.link.Arm(), "a link with frames to send or read must not sleep")
		for c.link.Poll() {
		}
		require.True(t, c.Drained())
		require.Equal(t, want, *got)
		*got = tap{}
	}
}

func TestAFewFramesAreNotHeld(t *testing.T) {
	c, got := newConn(t)
	for range promptSends + 1 {
		require.True(t, c.Drained())
		require.Equal(t, link.Sent, c.Send(link.Header{}, nil, true))
	}
	require.False(t, c.Drained())
	c.receive()
	require.Len(t, got.headers, promptSends)
}

// A bundle is delivered exactly, up to a frame that does not fit it.
func FuzzBundle(f *testing.F) {
	frame := append(make([]byte, bundledHeader-2), 3, 0, 'a', 'b', 'c')
	f.Add(bytes.Repeat(frame, 3))
	f.Add(frame[:bundledHeader-1])
	f.Add(frame[:len(frame)-1])
	f.Fuzz(func(t *testing.T, bundle []byte) {
		c, got := newConn(t)
		c.unbundle(bundle)
		used := 0
		for _, payload := range got.payloads {
			used += bundledHeader
			require.Equal(t, bundle[used:used+len(payload)], payload)
			used += len(payload)
		}
		require.Equal(t, used < len(bundle), got.failure != nil)
	})
}
