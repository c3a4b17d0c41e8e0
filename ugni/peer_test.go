//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

// The model performs a get as late as it can, so one that outlived its Op would
// write to a buffer that is the program's again.
func TestClosingAConnectionLetsGoOfBuffers(t *testing.T) {
	j := newJob(t, 2, noKeepalive)
	j.transmit(0, 1, nil)
	receiver := j.ranks[1]
	begin(j.ranks[0].Send, 1, noise(1<<20))
	j.until(func() bool { _, ok := receiver.Probe(fabric.Envelope{}); return ok })
	in := begin(receiver.Recv, 0, make([]byte, 1<<20))

	receiver.Failed(0, errors.New("it broke the protocol"))
	clear(in.Buf)
	j.until(func() bool { return in.done && len(receiver.nic.freePosts) == len(receiver.nic.posts) })
	require.ErrorIs(t, in.Err, fabric.ErrPeerFailed)
	require.True(t, string(in.Buf) == string(make([]byte, len(in.Buf))))
}

// The sender's second buffer takes the descriptor of its first, so the get succeeds.
func TestReceiveFromASenderThatHasGivenUp(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 3, noKeepalive)
	j.transmit(0, 1, nil)
	j.transmit(0, 2, nil)
	sender, receiver := j.ranks[0], j.ranks[1]
	const size = 1 << 20
	abandoned := begin(sender.Send, 1, noise(size))
	j.until(func() bool { _, ok := receiver.Probe(fabric.Envelope{}); return ok })
	sender.Failed(1, errors.New("it broke the protocol"))
	j.until(abandoned.completed, sender)
	begin(sender.Send, 2, make([]byte, size))
	require.Len(t, sender.nic.peers[2].exposed, 1)

	in := begin(receiver.Recv, 0, make([]byte, size))
	j.until(in.completed, receiver)
	require.ErrorIs(t, in.Err, fabric.ErrPeerFailed)
}
