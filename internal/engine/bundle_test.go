package engine

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/match"
)

// bundledSize is the largest message that the tiny link bundles.
const bundledSize = 1

// messagesIn returns the header that each message of a bundle would have had alone,
// up to an RTS or one that does not fit, and how many bytes are left from there.
func messagesIn(bundle []byte) (headers []link.Header, left int) {
	for len(bundle) >= bundledHeader {
		word := binary.LittleEndian.Uint64(bundle)
		end := bundledHeader + int(word>>lengthShift)
		if end > len(bundle) || word&bundledRTS != 0 {
			break
		}
		headers, bundle = append(headers, link.Header{Word: kindEager.word() | word&match.EnvelopeMask}), bundle[end:]
	}
	return headers, len(bundle)
}

func needBundles(t *testing.T) {
	if !fastpath.On {
		t.Skip("only the fast path of Send makes bundles")
	}
}

func TestOnlyTheTailOfABurstIsHeld(t *testing.T) {
	needBundles(t)
	net, a, b := newPair(t, false)
	burst := func(n int) (frames int) {
		for tag := range n {
			requireDone(t, a.send(1, tag, bundledSize, fabric.More))
		}
		frames = len(a.connTo(1).sent)
		net.drain()
		for tag := range n {
			requireReceived(t, b.recv(0, fabric.AnyTag, bundledSize), tag, bundledSize)
		}
		return frames
	}
	require.Equal(t, promptSends, burst(promptSends))
	require.Equal(t, promptSends, burst(promptSends+3))
	require.Less(t, burst(100), 100/4)
	require.Equal(t, 1, burst(3), "after a long burst")
	require.Equal(t, 3, burst(3), "after a short one")
}

func TestNothingOvertakesABundle(t *testing.T) {
	needBundles(t)
	net, a, b := newPair(t, false)
	const burst = promptSends + 2
	for tag := range burst {
		a.send(1, tag, bundledSize, fabric.More)
	}
	a.slots = 0
	later := []*call{a.send(1, burst, eagerSize, 0), a.flush(1)}
	net.drain()
	requirePending(t, later...)
	require.Equal(t, promptSends, b.Stats().PeakUnmatched)

	a.slots = -1
	net.drain()
	requireDone(t, later...)
	for tag := range burst {
		requireReceived(t, b.recv(0, fabric.AnyTag, eagerSize), tag, bundledSize)
	}
	requireReceived(t, b.recv(0, fabric.AnyTag, eagerSize), burst, eagerSize)
}

func TestRTSFramesLateInABurstAreBundled(t *testing.T) {
	needBundles(t) // of the short messages, which count towards the burst
	withAndWithoutGet(t, func(t *testing.T, canGet bool) {
		net, a, b := newPair(t, canGet)
		a.endpoints.get(1).maxBundled = frameHeader + rtsSize
		sizeOf := func(tag int) int { return []int{rendezvousSize, bundledSize, eagerGetSize}[tag%3] }
		const burst = 3 * promptSends
		var sends []*call
		for tag := range burst {
			sends = append(sends, a.send(1, tag, sizeOf(tag), fabric.More))
		}
		for _, f := range a.connTo(1).sent[promptSends:] {
			require.NotEqual(t, kindRTS, kindOf(f.Header))
		}
		for tag := range burst {
			recv := b.recv(0, fabric.AnyTag, rendezvousSize)
			net.drain()
			requireReceived(t, recv, tag, sizeOf(tag))
		}
		requireDone(t, sends...)
	})
}

func TestOnlyAnRTSMayBeBundledAsOne(t *testing.T) {
	bye := binary.LittleEndian.AppendUint64(nil, kindBye.word())
	for _, entry := range [][]byte{nil, append(bye, make([]byte, 8)...)} {
		_, a, _ := newPair(t, false)
		bundle := binary.LittleEndian.AppendUint64(nil, uint64(len(entry))<<lengthShift|bundledRTS)
		a.connTo(1).receiver.Deliver(link.Header{Word: kindBundle.word()}, append(bundle, entry...))
		a.Progress()
		require.Len(t, a.failures, 1)
		require.ErrorIs(t, a.failures[0], errBadBundledRTS)
	}
}

// A bundle is delivered up to a message that does not fit it, which fails the peer.
func FuzzBundle(f *testing.F) {
	message := append(binary.LittleEndian.AppendUint64(nil, 3<<lengthShift|7), "abc"...)
	f.Add(append(message, message...))
	f.Add(message[:bundledHeader-1])
	f.Add(append(message, message[:len(message)-1]...))
	f.Fuzz(func(t *testing.T, bundle []byte) {
		_, a, _ := newPair(t, false)
		bundle = bundle[:min(len(bundle), tiny.Frame)]
		a.connTo(1).receiver.Deliver(link.Header{Word: kindBundle.word()}, bundle)
		a.Progress()
		whole, left := messagesIn(bundle)
		if left >= bundledHeader && binary.LittleEndian.Uint64(bundle[len(bundle)-left:])&bundledRTS != 0 {
			require.GreaterOrEqual(t, a.Stats().PeakUnmatched, len(whole))
			return
		}
		require.Equal(t, len(whole), a.Stats().PeakUnmatched)
		require.Equal(t, left > 0, len(a.failures) > 0)
	})
}
