//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestAccessOnTheNodeNeedsNothingOfTheOwner(t *testing.T) {
	j := newMixedJob(t, 2, 2, noKeepalive)
	w := j.newWindow(8)
	w.put([]byte{7}, 0)
	flush := w.flush(1)
	j.until(flush.completed, w.origin)
	require.NoError(t, flush.Err)
	require.EqualValues(t, 7, w.bytes[0])
	require.Zero(t, w.origin.nic.mailboxes.used)
	require.Empty(t, j.ranks[1].nic.peers)

	j.transmit(0, 1, noise(8))
	require.Equal(t, "shm", w.origin.Stats().Sent[0].Link)
}

func TestAccessFailsOnceTheShmLinkHasLostTheOwner(t *testing.T) {
	j := newMixedJob(t, 2, 2, noKeepalive)
	w := j.newWindow(8)
	j.transmit(0, 1, nil)
	j.ranks[1].Failed(0, errors.New("it broke the protocol")) // its window is still there
	j.until(func() bool { return len(j.failures[0]) > 0 })

	get := w.get(make([]byte, 8), 0)
	j.until(get.completed)
	require.ErrorIs(t, get.Err, fabric.ErrPeerFailed)
	require.Len(t, j.failures[0], 1)
}

// The device finds the owner gone while its last messages are still in the ring.
func TestFailedAccessOnTheNodeLosesNoMessage(t *testing.T) {
	j := newMixedJob(t, 2, 2, noKeepalive)
	w := j.newWindow(8)
	j.transmit(1, 0, nil)
	j.await(w.get(make([]byte, 8), 0))
	require.True(t, begin(j.ranks[1].Send, 0, noise(8)).done)
	require.NoError(t, j.leave(1))

	w.get(make([]byte, 8), 0)
	for n := w.origin.nic; n.peers[1].state != closed; {
		n.Poll()
	}
	j.until(func() bool { return len(j.failures[0]) > 0 })
	j.await(begin(w.origin.Recv, 1, make([]byte, 8)))
}
