//go:build ugni && linux && cgo

package ugni

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// With faults on, the model's remote queue holds a few events. Those of the last
// senders are all lost.
func TestRemoteOverrunLosesNoFrame(t *testing.T) {
	steer(t, "FAULTS", "1")
	j := newJob(t, 12, noKeepalive)
	for from := 1; from < len(j.ranks); from++ {
		j.transmit(from, 0, nil)
	}
	var receives []*request
	for from := 1; from < len(j.ranks); from++ {
		r := j.ranks[from]
		send := begin(r.Send, 0, noise(8))
		j.until(func() bool { return send.done && r.nic.peers[0].Drained() }, r)
		receives = append(receives, begin(j.ranks[0].Recv, from, make([]byte, 8)))
	}
	j.await(receives...)
}

func TestLocalOverrunEndsEveryOperation(t *testing.T) {
	steer(t, "OVERRUN_LOCAL", "3")
	j := newJob(t, 3, noKeepalive)
	w := j.newWindow(1 << 20)
	var gets []*request
	for range 2 * len(w.origin.nic.posts) {
		gets = append(gets, w.get(make([]byte, 64<<10), 0))
	}
	for _, q := range gets {
		j.until(q.completed)
	}
	require.ErrorContains(t, gets[len(gets)-1].Err, "local completion queue")

	send := begin(w.origin.Send, 2, nil)
	j.until(send.completed)
	require.ErrorIs(t, send.Err, fabric.ErrPeerFailed)
	require.ErrorContains(t, j.leave(0), "local completion queue")
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	j := newJob(t, 2, noKeepalive)
	var pending int
	for _, size := range []int{8, 3 * bounceSize, 1 << 20} {
		done := func(*fabric.Op) { pending-- }
		in := fabric.Op{Buf: make([]byte, size), Done: done}
		out := fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Buf: make([]byte, size), Done: done}
		require.Zero(t, testing.AllocsPerRun(200, func() {
			pending = 2
			if j.ranks[1].Recv(&in) {
				pending--
			}
			if j.ranks[0].Send(&out) {
				pending--
			}
			for pending > 0 {
				j.ranks[0].Arm() // the next poll then does the housekeeping too
				j.ranks[0].Progress()
				j.ranks[1].Progress()
				runtime.Gosched()
			}
		}), "%d bytes", size)
	}
}
