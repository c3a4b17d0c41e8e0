package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestFlushWaitsForEarlierSendsOnly(t *testing.T) {
	net, a, b := newPair(t, false)
	a.send(1, 1, rendezvousSize, 0)
	a.slots = 0
	a.send(1, 2, 8, fabric.Sync) // this one is queued
	first := a.flush(1)
	a.send(1, 3, 8, fabric.Sync)
	second := a.flush(1)
	a.send(1, 4, 8, fabric.Sync)
	third := a.flush(1)
	a.slots = -1

	b.recv(0, 1, rendezvousSize)
	b.recv(0, 3, 8)
	net.drain()
	requirePending(t, first, second, third)

	b.recv(0, 2, 8)
	net.drain()
	requireDone(t, first, second)
	requirePending(t, third)
}

func TestFlushWaitsForFramesInTheLink(t *testing.T) {
	net, a, _ := newPair(t, false)
	net.takes[holdFrame] = always
	requireDone(t, a.send(1, 0, 8, fabric.More))
	f := a.flush(1)
	net.drain()
	requirePending(t, f)

	net.takes[holdFrame] = nil
	net.drain()
	requireDone(t, f)
}

func TestCancelledSendLeavesItsFlushGroup(t *testing.T) {
	net := newNetwork(t, 2, roomy)
	a := net.nodes[0]
	s := a.send(1, 0, 8, fabric.Sync)
	f := a.flush(1)
	require.True(t, a.Cancel(&s.Op))
	net.drain()
	requireDone(t, f)
}

func TestFlushOfAllPeersWaitsForTheRestAfterAFailure(t *testing.T) {
	net := newNetwork(t, 3, roomy)
	a := net.nodes[0]
	a.send(1, 0, 8, fabric.Sync)
	a.send(2, 0, 8, fabric.Sync)
	f := a.flush(fabric.AllPeers)
	a.connTo(1).cut = true
	net.drain()
	requirePending(t, f)

	net.nodes[2].recv(0, 0, 8)
	net.drain()
	requirePeerFailed(t, 1, f)

	f = a.flush(fabric.AllPeers)
	net.drain()
	requireDone(t, f)
}

func TestALinkAssistsWhileAFlushWaits(t *testing.T) {
	net, a, _ := newPair(t, false)
	f := a.flush(1)
	a.SetAssisting(false)
	require.True(t, a.assisting)

	net.drain()
	requireDone(t, f)
	a.SetAssisting(false)
	require.False(t, a.assisting)
}
