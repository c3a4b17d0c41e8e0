package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestProtocolThresholds(t *testing.T) {
	for _, tt := range []struct {
		size     int
		flags    fabric.Flags
		protocol string
	}{
		{0, 0, "eager"},
		{tiny.Frame, 0, "eager"},
		{tiny.Frame, fabric.Sync, "eager"},
		{tiny.Frame + 1, 0, "eager fragments"},
		{tiny.Frame + 1, fabric.Sync, "rendezvous"},
		{tiny.Push, 0, "eager fragments"},
		{tiny.Push + 1, 0, "eager get"},
		{tinyEagerLimit, 0, "eager get"},
		{tinyEagerLimit + 1, 0, "rendezvous"},
	} {
		_, a, _ := newPair(t, true)
		a.send(1, 0, tt.size, tt.flags)
		want := fabric.Traffic{Link: "test", Protocol: tt.protocol, Messages: 1, Bytes: int64(tt.size)}
		require.Equal(t, []fabric.Traffic{want}, a.Stats().Sent, "%+v", tt)
	}
}

func TestEagerSendCompletesInsideTheCall(t *testing.T) {
	for _, size := range []int{0, 8, tiny.Frame} {
		net, a, b := newPair(t, false)
		s := a.send(1, 3, size, 0)
		require.True(t, s.inline)
		require.Len(t, a.connTo(1).sent, 1, "frames")
		net.drain()
		requireDone(t, s)
		requireReceived(t, b.recv(0, 3, size), 3, size)
	}
}

func TestEagerGetCompletesBeforeAnyMatch(t *testing.T) {
	withAndWithoutGet(t, func(t *testing.T, canGet bool) {
		net, a, b := newPair(t, canGet)
		s := a.send(1, 3, tinyEagerLimit, 0)
		net.drain()
		requireDone(t, s)
		r := b.recv(0, 3, tinyEagerLimit)
		require.True(t, r.inline)
		requireReceived(t, r, 3, tinyEagerLimit)
	})
}

func TestSendOutlivesTheLinksUseOfItsBuffer(t *testing.T) {
	for _, size := range []int{eagerSize, fragmentsSize + 20, eagerGetSize, rendezvousSize} {
		net, a, b := newPair(t, false)
		net.takes[later], net.takes[holdRelease] = always, always
		r, s := b.recv(0, 3, size), a.send(1, 3, size, 0)
		net.drain()
		requireReceived(t, r, 3, size)
		requirePending(t, s)

		net.takes[holdRelease] = nil
		net.drain()
		requireDone(t, s)
	}
}

func TestNothingOvertakesAPendingSend(t *testing.T) {
	net, a, b := newPair(t, false)
	a.slots = 0
	first, cancelled := a.send(1, 1, eagerSize, 0), a.send(1, 2, 8, 0)
	a.slots = -1
	last := a.send(1, 3, 8, 0)
	require.True(t, a.Cancel(&cancelled.Op))
	requirePending(t, first, last)

	net.drain()
	requireDone(t, first, last)
	requirePending(t, cancelled)
	requireReceived(t, b.recv(0, fabric.AnyTag, eagerSize), 1, eagerSize)
	requireReceived(t, b.recv(0, fabric.AnyTag, eagerSize), 3, 8)
}

func TestSequenceNumbersWrap(t *testing.T) {
	withAndWithoutGet(t, func(t *testing.T, canGet bool) {
		net, a, b := newPair(t, canGet)
		const n = 1000
		size := func(i int) int { return protocolSizes[i%len(protocolSizes)] }
		var sends, recvs []*call
		for i := range n {
			sends = append(sends, a.send(1, i, size(i), fabric.Flags(i%4)))
			recvs = append(recvs, b.recv(0, fabric.AnyTag, rendezvousSize))
		}
		net.drain()
		require.Less(t, a.endpoints.get(1).nextID, uint64(n))
		requireDone(t, sends...)
		for i, r := range recvs {
			requireReceived(t, r, i, size(i))
		}
	})
}
