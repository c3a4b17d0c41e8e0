package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLongMessagesToSeveralPeersAreNotPushed(t *testing.T) {
	net := newNetwork(t, 3, roomy)
	net.canGet, net.roomToPush = true, true
	net.connect()
	sender := net.nodes[0]
	pushed := func(size int, peers ...int) int {
		before := sender.protocols()["eager fragments"]
		for _, peer := range peers {
			sender.send(peer, 0, size, 0)
		}
		net.drain()
		return int(sender.protocols()["eager fragments"] - before)
	}
	require.Equal(t, 2, pushed(tiny.Push, 1, 1))
	require.Equal(t, 1, pushed(tiny.Push, 2), "a poll has come between the peers")
	require.Equal(t, 1, pushed(tiny.Push, 1, 2, 1), "only the first goes before the fan-out is seen")
	require.Equal(t, 0, pushed(tiny.Push, 1, 2, 1), "the fan-out is expected")
	require.Equal(t, 2, pushed(tiny.PushBurst, 1, 2))
	require.Equal(t, 0, pushed(tiny.Push, 1), "the fan-out is still expected")
	require.Equal(t, 1, pushed(tiny.Push, 1))
}

func TestTheLongestMessagesArePushedOnlyWithRoomAndOutsideAnExchange(t *testing.T) {
	net := newNetwork(t, 2, roomy)
	net.canGet, net.pushAlways = true, tiny.Push-1
	net.connect()
	sender := net.nodes[0]
	isPushed := func(size int) bool {
		before := sender.protocols()["eager fragments"]
		sender.send(1, 0, size, 0)
		return sender.protocols()["eager fragments"] > before
	}
	require.False(t, isPushed(tiny.Push))
	require.True(t, isPushed(net.pushAlways))
	net.roomToPush = true
	require.True(t, isPushed(tiny.Push))
	sender.recv(1, 0, tiny.Push)
	require.False(t, isPushed(tiny.Push))
	require.True(t, isPushed(net.pushAlways))
}
