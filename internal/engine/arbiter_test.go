package engine

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The endpoints share credit that comes a few frames at a time.
func TestNoEndpointStarves(t *testing.T) {
	const peers, backlog = 4, 500
	for _, slots := range []int{1, 3, sendQuantum + 1} {
		net := newNetwork(t, 1+peers, roomy)
		net.connect()
		a := net.nodes[0]
		a.slots = 0
		for peer := 1; peer <= peers; peer++ {
			for range backlog {
				a.send(peer, 0, 8, 0)
			}
		}
		for range 3 {
			var before [peers]int
			for i, c := range a.conns {
				before[i] = len(c.sent)
			}
			for range peers {
				a.slots = slots
				a.Progress()
			}
			for i, c := range a.conns {
				require.Greater(t, len(c.sent), before[i], "rank %d, with credit for %d at a time", i+1, slots)
			}
		}
	}
}

func TestTurnIsBounded(t *testing.T) {
	_, a, _ := newPair(t, false)
	a.slots = 0
	for range 3 * sendQuantum {
		a.send(1, 0, 8, 0)
	}
	a.slots = -1
	a.Progress()
	require.Len(t, a.connTo(1).sent, sendQuantum)
}

// With credit for one frame at a time, a transfer and a flood of small messages
// share it.
func TestStreamsAndEnvelopesShareAnEndpoint(t *testing.T) {
	net, a, b := newPair(t, false)
	b.recv(0, 1, rendezvousSize)
	large := a.send(1, 1, rendezvousSize, 0)
	a.slots = 0
	net.drain()
	var small []*call
	for range 500 {
		small = append(small, a.send(1, 2, 8, 0))
	}
	for i := 0; i < len(small) && !large.done; i++ {
		a.slots = 1
		net.drain()
	}
	requireDone(t, large)
	sent := slices.IndexFunc(small, func(c *call) bool { return !c.done })
	require.GreaterOrEqual(t, sent, rendezvousSize/tiny.Fragment-1)
}

func TestControlGoesAheadOfMessages(t *testing.T) {
	net, a, b := newPair(t, true)
	s := b.send(0, 1, rendezvousSize, 0)
	a.slots = 0
	queued := a.send(1, 2, 8, 0)
	a.recv(1, 1, rendezvousSize)
	net.drain()
	requirePending(t, s)

	a.slots = 1
	net.drain()
	requireDone(t, s)
	requirePending(t, queued)
}
