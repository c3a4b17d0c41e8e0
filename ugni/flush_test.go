//go:build ugni && linux && cgo

package ugni

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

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
