package shm

import (
	"bytes"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A recorder is the engine at one end of a conn.
type recorder struct {
	link.Receiver
	link.Host
	headers  []link.Header
	payloads [][]byte
	failure  error
}

func (t *recorder) Deliver(h link.Header, payload []byte) bool {
	t.headers, t.payloads = append(t.headers, h), append(t.payloads, bytes.Clone(payload))
	return true
}

func (t *recorder) Failed(_ int, cause error) { t.failure = cause }

// newConn returns a conn to itself.
func newConn(t *testing.T) (*conn, *recorder) {
	got := new(recorder)
	l := &Link{host: got, cfg: Config{CacheHints: true}, control: new(controlPage)}
	c := &conn{link: l, receiver: got, peerControl: l.control, socket: new(net.UnixConn), socketFD: -1}
	c.out, c.in = newRings(t)
	l.polled = []*conn{c}
	return c, got
}

func TestBurstsKeepTheirOrder(t *testing.T) {
	c, got := newConn(t)
	random := rand.New(rand.NewPCG(5, 6))
	sizes := []int{100, 100, 0, shortPayload, shortPayload + 1, cacheline.MinStreamed, cacheline.MinStreamed + 1, frameSize}
	for range 500 {
		var want recorder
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
		*got = recorder{}
	}
}

func TestOnlyTheTailOfABurstIsHeld(t *testing.T) {
	c, got := newConn(t)
	for range promptFrames + 1 {
		require.True(t, c.Drained())
		require.Equal(t, link.Sent, c.Send(link.Header{}, make([]byte, 100), true))
	}
	require.False(t, c.Drained())
	c.receive()
	require.Len(t, got.headers, promptFrames)
	require.False(t, c.link.Arm())

	c.out.shared.unpolled.Store(true)
	c.link.endBatches()
	require.NotZero(t, c.peerControl.doorbell.Load(), "the receiver has not been told")
	c.receive()
	require.Len(t, got.headers, promptFrames+1)
}

func TestAnImpossibleLengthFailsThePeer(t *testing.T) {
	c, got := newConn(t)
	c.out.at(c.out.next).flag.Store((frameSize+1)<<32 | firstPosition)
	c.link.Poll()
	require.ErrorIs(t, got.failure, errTooLong)
}

func TestTakeLeavesAnyOtherFrame(t *testing.T) {
	c, got := newConn(t)
	buf := make([]byte, 2*frameSize)
	takes := func(word, mask uint64, room int) bool {
		_, _, ok := c.Take(word, mask, buf[:room], nil)
		return ok
	}
	for size := range 1000 { // several laps of the ring
		require.False(t, takes(0, 0, len(buf)), "from an empty ring")
		payload := bytes.Repeat([]byte{byte(size)}, size+1)
		require.Equal(t, link.Sent, c.Send(link.Header{Word: 0x12}, payload, false))
		require.False(t, takes(0x13, 0xff, len(buf)), "with another header")
		require.False(t, takes(0x12, 0xff, size), "that does not fit")
		word, n, ok := c.Take(0x10, 0xf0, buf, nil)
		require.True(t, ok)
		require.EqualValues(t, 0x12, word)
		require.Equal(t, payload, buf[:n])
	}
	c.out.at(c.out.next).flag.Store((frameSize+1)<<32 | uint64(c.out.next))
	require.False(t, takes(0, 0, len(buf)), "of an impossible length")
	c.link.Poll()
	require.ErrorIs(t, got.failure, errTooLong)
}

func TestTakeSpinsForAFrameThatIsOnItsWay(t *testing.T) {
	c, _ := newConn(t)
	buf := make([]byte, 200)
	// takes sends a frame just after Take's first look, unless the link does not ask whether it may spin.
	takes := func(word uint64, maySpin bool) bool {
		_, _, ok := c.Take(word, 0xff, buf, func() bool {
			require.Equal(t, link.Sent, c.Send(link.Header{Word: 7}, []byte("late"), false))
			return maySpin
		})
		return ok
	}
	require.True(t, takes(7, true))
	require.Equal(t, "late", string(buf[:4]))

	require.False(t, takes(8, true), "with another header")
	require.True(t, takes(7, false), "that one has been left")
	require.False(t, takes(7, false))
	require.True(t, takes(7, false))

	_, _, ok := c.Take(7, 0xff, buf, func() bool { return true })
	require.False(t, ok, "none comes")

	c.link.cfg.CrossCopy = true
	c.Expose(buf)
	require.False(t, takes(7, true), "the peer may need help with its get")
	require.False(t, c.in.ready())
}
