package shm

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

func TestCacheHintsCanBeTurnedOff(t *testing.T) {
	for _, on := range []bool{true, false} {
		c, got := newConn(t)
		c.link.cfg.CacheHints = on
		hint := c.link.PrefetchHint()
		send := func(size int) {
			require.Equal(t, link.Sent, c.Send(link.Header{}, make([]byte, size), false))
		}

		for range shortPeriod {
			send(shortPayload)
			c.receive()
		}
		require.Equal(t, on, *hint != link.PrefetchHint{}, "whether the hint names any line")
		require.Equal(t, on, c.far != 0, "whether a short write was timed")

		send(shortPayload + 1)
		require.Equal(t, on, c.replySize != noReply, "whether a long write prepares for the next")
		c.receive()

		const longWrites = 256 // enough for trials of both kinds of store
		for range longWrites {
			send(cacheline.MinStreamed)
			c.receive()
		}
		require.Equal(t, on && runtime.GOARCH == "amd64", c.writer != cacheline.Writer{}, "whether streaming stores were tried")
		require.Len(t, got.headers, shortPeriod+1+longWrites)
	}
}

func TestAStreamLearnsTheDistanceOnlyFromATailThatHasMoved(t *testing.T) {
	for _, hints := range []bool{true, false} {
		c, got := newConn(t)
		c.link.cfg.CacheHints = hints
		const frames = streamPeriod / 2 // which fit any ring, and have one trial among them
		for _, received := range []bool{false, true} {
			for c.out.next%streamPeriod != streamPeriod-frames/2 {
				require.Equal(t, link.Sent, c.Send(link.Header{}, nil, true))
				c.receive()
			}
			c.far, got.headers = 0, nil
			if !received {
				c.out.tail = c.out.shared.tail.Load()
			}
			for range frames {
				require.Equal(t, link.Sent, c.Send(link.Header{}, nil, false))
			}
			require.Equal(t, hints && received, c.far != 0)
			for c.in.ready() {
				c.receive()
			}
			require.Len(t, got.headers, frames)
		}
	}
}

// A plainView is a [link.View] of contiguous bytes.
type plainView []byte

func (v plainView) Size() int                        { return len(v) }
func (v plainView) Pack(packed []byte, offset int)   { copy(packed, v[offset:]) }
func (v plainView) Unpack(packed []byte, offset int) { copy(v[offset:], packed) }

func TestPackedPayloadsArriveWholeAtEitherDistance(t *testing.T) {
	c, got := newConn(t)
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	view := make(plainView, 2*frameSize)
	_, _ = source.Read(view) // it cannot fail
	for range 20 * packedPeriod {
		c.far = cacheline.Predictor(random.IntN(2))
		part := link.Part{View: view, Offset: random.IntN(frameSize), Len: random.IntN(frameSize>>random.IntN(10) + 1)}
		require.Equal(t, link.Sent, c.SendPacked(link.Header{}, part, false))
		c.receive()
		require.Equal(t, [][]byte{view[part.Offset:][:part.Len]}, got.payloads)
		got.payloads = nil
	}
}

func TestPackedPayloadsTeachTheDistance(t *testing.T) {
	c, _ := newConn(t)
	if !c.writer.Overwrites(frameSize) {
		t.Skip("no copy here overwrites its lines, so the distance makes no difference")
	}
	part := link.Part{View: make(plainView, frameSize), Len: frameSize}
	for sent := 0; c.far == 0; sent++ {
		require.Less(t, sent, 20*packedPeriod)
		require.Equal(t, link.Sent, c.SendPacked(link.Header{}, part, false))
		c.receive()
	}
}
