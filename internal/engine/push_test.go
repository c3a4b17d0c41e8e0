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

func TestTheLongestMessagesAreNotPushedInAnExchange(t *testing.T) {
	net := newNetwork(t, 2, roomy)
	net.canGet = true
	net.connect()
	sender := net.nodes[0]
	sender.send(1, 0, tiny.Push, 0)
	sender.recv(1, 0, tiny.Push)
	sender.send(1, 0, tiny.PushExchange, 0)
	require.EqualValues(t, 2, sender.protocols()["eager fragments"])
	sender.send(1, 0, tiny.Push, 0)
	require.EqualValues(t, 2, sender.protocols()["eager fragments"])
}
