package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMessageThatIsJustEarlyIsCopiedOnce(t *testing.T) {
	net, a, b := newPair(t, true)
	s := a.send(1, 3, eagerGetSize, 0)
	for range earlyDelay {
		b.Progress()
	}
	r := b.recv(0, 3, eagerGetSize)
	net.drain()
	requireDone(t, s)
	requireReceived(t, r, 3, eagerGetSize)
	require.Equal(t, messageCost, b.Stats().PeakUnmatchedBytes)
}

func TestAFanOutIsFetchedEarlyOnlyAfterALongerWait(t *testing.T) {
	net := newNetwork(t, 3, roomy)
	net.canGet = true
	net.connect()
	root, late := net.nodes[0], net.nodes[2]
	root.send(1, 3, eagerGetSize, 0)
	s := root.send(2, 3, eagerGetSize, 0)
	for range fanOutDelay {
		late.Progress()
	}
	require.Equal(t, messageCost, late.Stats().PeakUnmatchedBytes)
	net.drain()
	requireDone(t, s)
}

func TestAnEarlyMessageThatHasMatchedCostsLaterPollsNothing(t *testing.T) {
	_, a, b := newPair(t, true)
	a.send(1, 3, eagerGetSize, 0)
	b.Progress()
	require.Equal(t, 1, b.arbiter.Len())
	b.recv(0, 3, eagerGetSize)
	b.Progress()
	require.Zero(t, b.arbiter.Len())
}

func TestARankFetchesWhatIsEarlyBeforeItSleeps(t *testing.T) {
	_, a, b := newPair(t, true)
	s := a.send(1, 3, eagerGetSize, 0)
	b.Progress()
	require.False(t, b.Arm())
	b.Progress()
	a.Progress()
	requireDone(t, s)
}

// The peer of an exchange may send its next message before this rank has read the last.
func TestALinkPausesAfterTheLastPushedMessage(t *testing.T) {
	net, a, b := newPair(t, true)
	first := b.recv(0, 1, fragmentsSize)
	a.send(1, 1, fragmentsSize, 0)
	a.send(1, 2, fragmentsSize, 0)
	b.Progress()
	requireReceived(t, first, 1, fragmentsSize)
	second := b.recv(0, 2, fragmentsSize)
	net.drain()
	requireReceived(t, second, 2, fragmentsSize)
	require.Zero(t, b.Stats().PeakUnmatched)
}
