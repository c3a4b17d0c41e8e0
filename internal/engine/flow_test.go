package engine

import (
	"fmt"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestMessageCostIsItsSize(t *testing.T) {
	require.LessOrEqual(t, unsafe.Sizeof(message{}), uintptr(messageCost))
}

func TestUnmatchedDataIsCapped(t *testing.T) {
	const limit, senders = 256 << 10, 2
	for _, size := range []int{8, eagerSize, fragmentsSize, eagerGetSize} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			net := newNetwork(t, 1+senders, limit)
			net.canGet = true
			net.connect()
			a := net.nodes[0]

			// Each sender blocks on each send, until one does not complete.
			var blocked []*call
			var counts []int
			for _, n := range net.nodes[1:] {
				for i := 0; ; i++ {
					require.Less(t, i*size, 4*limit, "the sender is never held back")
					s := n.send(0, i, size, 0)
					net.drain()
					if !s.done {
						blocked, counts = append(blocked, s), append(counts, i+1)
						break
					}
				}
			}
			peak := a.Stats().PeakUnmatchedBytes
			require.Greater(t, peak, limit-2*tinyEagerLimit)
			// Credit pays for a payload's length, and its buffer may be twice that.
			require.LessOrEqual(t, peak, limit+senders*2*a.flow.allowance)
			require.LessOrEqual(t, peak, a.Stats().PeakUnmatched*(messageCost+2*size), "memory in proportion")

			// Only envelopes travel now, and they still match.
			for _, later := range protocolSizes {
				s := net.nodes[1].send(0, fabric.MaxTag, later, 0)
				net.drain()
				r := a.recv(1, fabric.MaxTag, later)
				net.drain()
				requireDone(t, s)
				requireReceived(t, r, fabric.MaxTag, later)
			}
			requirePending(t, blocked...)

			for i, count := range counts {
				for tag := range count {
					r := a.recv(1+i, fabric.AnyTag, size)
					net.drain()
					requireReceived(t, r, tag, size)
				}
			}
			requireDone(t, blocked...)
			require.Zero(t, a.flow.held.now)
			for _, n := range net.nodes[1:] {
				require.True(t, n.send(0, 0, 8, 0).inline, "credit has come back")
			}
		})
	}
}

func TestMatchedTrafficNeverRunsOutOfCredit(t *testing.T) {
	net, a, b := newPair(t, false)
	for range 3 * maxAllowance / creditFor(fragmentsSize) {
		b.recv(0, 0, fragmentsSize)
		a.send(1, 0, fragmentsSize, 0)
		net.drain()
	}
	require.Len(t, a.protocols(), 1)
	require.Contains(t, a.protocols(), "eager fragments")
}

func TestEagerLimitFitsTheUnmatchedLimit(t *testing.T) {
	require.Equal(t, tinyEagerLimit, newNetwork(t, 1, roomy).nodes[0].Info().EagerLimit)
	require.Negative(t, newNetwork(t, 1, 0).nodes[0].Info().EagerLimit)

	net := newNetwork(t, 2, tinyEagerLimit)
	net.allowance = 1 // no message is paid for
	a := net.nodes[0]
	s := a.send(1, 0, a.Info().EagerLimit, 0)
	net.drain()
	requireDone(t, s)
}
