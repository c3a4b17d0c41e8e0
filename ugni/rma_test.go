//go:build ugni && linux && cgo

package ugni

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestNativeAtomics(t *testing.T) {
	for device, want := range map[string][3]bool{"aries": {true, true, true}, "gemini": {true, false, false}} {
		steer(t, "DEVICE", device)
		r := newJob(t, 1, noKeepalive).ranks[0]
		got := [3]bool{r.Native(fabric.AtomicCompareSwap, 8), r.Native(fabric.AtomicSwap, 8), r.Native(fabric.AtomicAdd, 4)}
		require.Equal(t, want, got, device)
	}
}

// The model applies the atomic, and loses the answer.
func TestFailedAtomicIsNotRepeated(t *testing.T) {
	steer(t, "FAIL_ATOMIC", "1")
	j := newJob(t, 2, noKeepalive)
	w := j.newWindow(8)
	add := func() *request {
		return begin(func(op *fabric.Op) bool {
			return w.origin.Atomic(op, w.remote, 0, fabric.Atomic{Kind: fabric.AtomicAdd, Operand: 1})
		}, 1, make([]byte, 8))
	}
	first := add()
	j.until(first.completed)
	require.ErrorContains(t, first.Err, "may or may not have taken effect")
	require.NotErrorIs(t, first.Err, fabric.ErrPeerFailed)

	second := add()
	j.await(second)
	require.EqualValues(t, 1, binary.NativeEndian.Uint64(second.Buf))
}

func TestAttachRefusesAShortKey(t *testing.T) {
	_, err := newJob(t, 1, noKeepalive).ranks[0].Attach(0, make([]byte, 5))
	require.ErrorContains(t, err, "a key of 5 bytes")
}

func TestFlushWaitsForEarlierPutsAlone(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	w := j.newWindow(8 << 20)
	j.transmit(0, 1, nil)
	w.origin.nic.registry.share = 0 // so that the later put takes many posts

	require.True(t, w.put([]byte{7}, 0).done)
	flush := w.flush(1)
	require.False(t, flush.done)
	later := w.put(noise(len(w.bytes)-1), 1)
	j.await(flush)
	require.EqualValues(t, 7, w.bytes[0])
	require.False(t, later.done)
}

func TestFlushReportsAPutThatWasLostAfterCompleting(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	w := j.newWindow(8)
	j.transmit(0, 1, nil)
	require.NoError(t, j.leave(1))

	put := w.put([]byte{7}, 0)
	require.True(t, put.done)
	require.NoError(t, put.Err)
	j.until(func() bool { return len(j.failures[0]) > 0 })
	require.ErrorIs(t, w.flush(fabric.AllPeers).Err, fabric.ErrPeerFailed)
}
