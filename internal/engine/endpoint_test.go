package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

var protocolSizes = []int{0, eagerSize, fragmentsSize, eagerGetSize, rendezvousSize}

func TestEndpointsAreLazy(t *testing.T) {
	net := newNetwork(t, 200, roomy)
	a := net.nodes[0]
	a.recv(7, 0, 8)
	a.Probe(fabric.Envelope{Peer: 8})
	requireDone(t, a.flush(9), a.flush(fabric.AllPeers))
	net.drain()
	require.Empty(t, a.dialled)
	require.Zero(t, a.Stats().Endpoints)

	a.send(199, 0, 8, 0)
	a.send(199, 0, 8, 0)
	net.drain()
	net.nodes[199].send(0, 0, 8, 0)
	require.Equal(t, []int{199}, a.dialled)
	require.Empty(t, net.nodes[199].dialled, "the connection serves both ways")
	require.Equal(t, 1, a.Stats().Endpoints)
	require.Equal(t, 1, net.nodes[199].Stats().Endpoints)
	require.Nil(t, a.endpoints.pages[1], "memory for ranks that are not in use")
}

func TestSendsWaitInOrderWhileBothSidesConnect(t *testing.T) {
	net := newNetwork(t, 2, roomy)
	net.takes[holdConnect] = always
	var sends []*call
	for rank, n := range net.nodes {
		for tag, size := range protocolSizes {
			sends = append(sends, n.send(1-rank, tag, size, 0))
		}
	}
	net.drain()
	requirePending(t, sends...)
	require.True(t, net.nodes[0].Dialing())

	net.takes[holdConnect] = nil
	for rank, n := range net.nodes {
		for tag, size := range protocolSizes {
			r := n.recv(1-rank, fabric.AnyTag, rendezvousSize)
			net.drain()
			requireReceived(t, r, tag, size)
		}
		require.Equal(t, len(protocolSizes), n.Stats().PeakPending)
		require.False(t, n.Dialing())
	}
	requireDone(t, sends...)
}

func TestFailurePurgesEveryQueue(t *testing.T) {
	net := newNetwork(t, 3, roomy)
	net.connect()
	a, b := net.nodes[0], net.nodes[1]
	b.send(0, 1, eagerSize, 0)      // arrives whole
	b.send(0, 2, rendezvousSize, 0) // has only sent its RTS
	b.send(0, 3, rendezvousSize, 0) // is matched below
	failing := []*call{a.send(1, 4, rendezvousSize, 0), a.send(1, 5, 8, fabric.Sync), a.send(1, 6, rendezvousSize, 0)}
	net.drain()

	// One transfer in each direction stops part of the way.
	b.recv(0, 6, rendezvousSize)
	failing = append(failing, a.recv(1, 3, rendezvousSize))
	b.Progress()
	a.Progress()
	a.slots = 0
	failing = append(failing, a.send(1, 7, 8, 0), a.flush(1), a.flush(fabric.AllPeers), a.recv(1, 8, 8), a.recv(1, 9, 8))
	anyTag := &call{Op: fabric.Op{Envelope: fabric.Envelope{Peer: 1, Tag: fabric.AnyTag, Channel: 2}}}
	failing = append(failing, a.begin(anyTag, a.Recv))
	unaffected := []*call{a.recv(fabric.AnySource, 10, 8), a.recv(2, 11, 8), a.send(2, 12, 8, 0)}
	requirePending(t, failing...)

	a.connTo(1).cut, b.slots = true, 0
	net.drain()
	a.slots = -1
	net.drain()
	requirePeerFailed(t, 1, failing...)
	require.ErrorIs(t, failing[0].Err, errCut)
	require.Len(t, a.failures, 1)
	require.True(t, a.connTo(1).closed)

	requireReceived(t, a.recv(1, 1, eagerSize), 1, eagerSize)
	requirePeerFailed(t, 1, a.recv(1, 2, rendezvousSize), a.recv(1, 1, 8), a.send(1, 0, 8, 0), a.flush(1))
	require.Zero(t, a.flow.held.now)

	net.nodes[2].send(0, 10, 8, 0)
	net.nodes[2].send(0, 11, 8, 0)
	net.drain()
	requireDone(t, unaffected...)
}

func TestUnreachablePeerStaysDead(t *testing.T) {
	net := newNetwork(t, 2, roomy)
	a := net.nodes[0]
	s := a.send(1, 0, 8, 0)
	a.Failed(1, errCut)
	require.False(t, a.Dialing())
	a.Failed(1, errCut)
	net.nodes[1].send(0, 0, 8, 0)
	net.drain() // the connection is made after all

	requirePeerFailed(t, 1, s, a.recv(1, 0, 8))
	require.Len(t, a.failures, 1)
	require.Zero(t, a.dials)
	require.True(t, a.connTo(1).closed)
}
