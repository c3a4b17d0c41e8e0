package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// countData counts the data frames that are delivered from now on.
func countData(net *network) *int {
	frames := new(int)
	net.beforeDeliver = func(_, _ int, h link.Header) {
		if kindOf(h) == kindData {
			*frames++
		}
	}
	return frames
}

func TestRendezvousWaitsForTheMatch(t *testing.T) {
	withAndWithoutGet(t, func(t *testing.T, canGet bool) {
		net, a, b := newPair(t, canGet)
		frames := countData(net)
		s := a.send(1, 3, rendezvousSize, 0)
		net.drain()
		requirePending(t, s)
		require.Zero(t, *frames)
		require.Equal(t, messageCost, b.Stats().PeakUnmatchedBytes)

		r := b.recv(0, 3, rendezvousSize)
		net.drain()
		requireDone(t, s)
		requireReceived(t, r, 3, rendezvousSize)
		require.Equal(t, canGet, *frames == 0, "whether it went in one copy")
	})
}

func TestRendezvousFallsBackToFrames(t *testing.T) {
	for _, w := range []liberty{refuseExpose, refuseGet, failGet} {
		net, a, b := newPair(t, true)
		net.takes[w] = always
		frames := countData(net)
		r, s := b.recv(0, 3, rendezvousSize), a.send(1, 3, rendezvousSize, 0)
		net.drain()
		requireDone(t, s)
		requireReceived(t, r, 3, rendezvousSize)
		require.Positive(t, *frames)
		require.Empty(t, a.connTo(1).exposed)
	}
}

func TestRendezvousKeepsToItsWindow(t *testing.T) {
	const size = 20_000
	_, a, b := newPair(t, false)
	r, s := b.recv(0, 3, size), a.send(1, 3, size, 0)
	peak := 0
	for range size {
		b.Progress()
		for a.Progress() {
		}
		unread := 0
		for _, f := range a.connTo(1).sent {
			unread += len(f.payload)
		}
		peak = max(peak, unread)
	}
	require.Equal(t, tiny.Window, peak)
	requireDone(t, s)
	requireReceived(t, r, 3, size)
}

func TestTruncationMovesOnlyWhatFits(t *testing.T) {
	for room, want := range map[int]int{0: 0, 10: 1} {
		net, a, b := newPair(t, false)
		frames := countData(net)
		r, s := b.recv(0, 3, room), a.send(1, 3, rendezvousSize, 0)
		net.drain()
		requireDone(t, s)
		require.ErrorIs(t, r.Err, fabric.ErrTruncated)
		require.Equal(t, rendezvousSize, r.Size)
		require.Equal(t, want, *frames)
	}
}

func TestOnlyAnUnhurriedSendHasAnUnhurriedFIN(t *testing.T) {
	for _, c := range []struct {
		flags       fabric.Flags
		slots, want int
	}{{0, -1, 0}, {link.Unhurried, -1, 1}, {link.Unhurried, 0, 0}} {
		net, a, b := newPair(t, true)
		b.slots = c.slots // with none, the FIN waits its turn among the control frames
		s, r := a.send(1, 0, rendezvousSize, c.flags), b.recv(0, 0, rendezvousSize)
		net.drain()
		b.slots = -1
		net.drain()
		requireDone(t, s, r)
		require.Equal(t, c.want, b.unhurried)
	}
}
