package engine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestCloseWithAnEndedContextIsAFailure(t *testing.T) {
	net, a, b := newPair(t, true)
	abandoned := []*call{a.send(1, 0, rendezvousSize, 0), a.recv(1, 0, 8), a.flush(1)}
	a.send(1, 1, 8, fabric.More)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, a.Close(ctx))

	net.nodes = net.nodes[1:]
	net.drain()
	requirePending(t, abandoned...)
	require.Len(t, b.failures, 1)
	requireReceived(t, b.recv(0, 1, 8), 1, 8)
}

// The first rank's wait for an answer times out, but its bye has gone.
func TestByeIsNoFailure(t *testing.T) {
	net, a, b := newPair(t, false)
	waiting := b.recv(0, 0, 8)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, a.exchangeByes(ctx), context.DeadlineExceeded)
	require.NoError(t, nodeLink{a}.Close())

	net.nodes = net.nodes[1:]
	net.drain()
	require.Empty(t, b.failures)
	requirePeerFailed(t, 0, waiting)
	require.ErrorIs(t, waiting.Err, errPeerClosed)
	requireDone(t, b.flush(0))
	require.NoError(t, b.Close(t.Context()))
}
