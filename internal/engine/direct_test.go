package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fastpath"
)

// An endlessStream always has a next frame, with this header and 8 bytes.
type endlessStream uint64

func (s endlessStream) Take(word, mask uint64, buf []byte, _ func() bool) (got uint64, n int, ok bool) {
	if (uint64(s)^word)&mask != 0 {
		return 0, 0, false
	}
	return uint64(s), copy(buf, noise[:8]), true
}

func TestADirectReceiveOvertakesNothing(t *testing.T) {
	if !fastpath.On {
		t.Skip("a direct receive is a fast path")
	}
	m := newMatcher(t)
	ep := m.endpoints.get(1)
	ep.taker = endlessStream(kindEager.word() | 7)
	takes := func(peer, tag int) bool {
		want := fabric.Envelope{Peer: peer, Tag: tag}
		size, ok := m.RecvDirect(&want, m.buf[:], nil)
		if ok {
			require.Equal(t, fabric.Message{Envelope: fabric.Envelope{Peer: 1, Tag: 7}, Size: 8}, fabric.Message{Envelope: want, Size: size})
		}
		return ok
	}
	require.True(t, takes(1, 7))
	require.False(t, takes(1, 8), "another tag")

	m.recv(1, 7, 8)
	require.False(t, takes(1, 7), "an older receive waits")
	m.arrive(7)
	require.True(t, takes(fabric.AnySource, fabric.AnyTag))

	m.arrive(7)
	ep.taker = endlessStream(kindEager.word() | 8)
	require.False(t, takes(1, 8), "only a message that waits is taken while there is one")
	_, ok := m.RecvDirect(&fabric.Envelope{Peer: 1, Tag: 7}, m.buf[:7], nil)
	require.False(t, ok, "it would be truncated")
	require.True(t, takes(1, fabric.AnyTag), "the older message")
	require.Zero(t, m.unmatched[0].Len())
	ep.taker = endlessStream(kindEager.word() | 7)

	taken, credit := 0, ep.peerCredit
	for range directPeriod {
		if takes(1, fabric.AnyTag) {
			taken++
		}
	}
	require.Equal(t, directPeriod-1, taken, "the caller must poll now and then")
	require.Equal(t, credit-taken*creditFor(8), ep.peerCredit)

	ep.taker = endlessStream(kindEager.word() | flagSync | 7)
	require.False(t, takes(1, 7), "a synchronous send needs its answer")
}

// A silentPeer has no frame, and notes whether it was allowed to spin for one.
type silentPeer struct{ spun bool }

func (p *silentPeer) Take(_, _ uint64, _ []byte, maySpin func() bool) (got uint64, n int, ok bool) {
	p.spun = maySpin != nil && maySpin()
	return 0, 0, false
}

func TestADirectReceiveSpinsOnlyIfThatDelaysNothing(t *testing.T) {
	m, peer := newMatcher(t), new(silentPeer)
	ep := m.endpoints.get(1)
	ep.taker, m.latestSender = peer, 1
	spins := func(source int) bool {
		peer.spun = false
		m.RecvDirect(&fabric.Envelope{Peer: source}, m.buf[:], func() bool { return true })
		return peer.spun
	}
	require.True(t, spins(1))
	require.False(t, spins(fabric.AnySource), "another peer may send first")
	ep.joinArbiter()
	require.False(t, spins(1), "something is queued")
}
