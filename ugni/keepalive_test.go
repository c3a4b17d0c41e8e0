//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var briskKeepalive = tuning{frame: frameFor(1), keepalivePeriod: time.Millisecond, connectTimeout: time.Hour}

func TestSilentDeathIsNoticed(t *testing.T) {
	j := newJob(t, 2, briskKeepalive)
	j.transmit(0, 1, nil)
	in := begin(j.ranks[0].Recv, 1, nil)
	require.NoError(t, j.leave(1))
	j.until(in.completed)
	require.ErrorContains(t, in.Err, "rank 1 failed: uGNI transaction failed")
}

func TestDroppedConnectionIsNoticed(t *testing.T) {
	j := newJob(t, 2, briskKeepalive)
	j.transmit(0, 1, nil)
	j.ranks[1].Failed(0, errors.New("it broke the protocol"))
	j.until(func() bool { return len(j.failures[0]) > 0 })
	require.ErrorIs(t, j.failures[0][0], errNoHeartbeat)
}

func TestBusyPeerIsNotTakenForDead(t *testing.T) {
	j := newJob(t, 2, briskKeepalive)
	j.transmit(0, 1, nil)
	p := j.ranks[0].nic.peers[1]
	for range 10 {
		p.heard = false
		p.checkAlive()
		require.True(t, p.readingHeartbeat)
		j.until(func() bool { return !p.readingHeartbeat }, j.ranks[0])
	}
	require.Empty(t, j.failures[0])
}
