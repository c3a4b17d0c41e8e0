//go:build ugni && linux && cgo

package ugni

import (
	"bytes"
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

// The get succeeds, with the bytes of the sender's second message. With the cache, those are in
// the same buffer under the same registration. Without it, they have taken over the descriptor.
func TestReceiveFromASenderThatHasGivenUp(t *testing.T) {
	steer(t, "FAULTS", "0")
	for name, cacheSize := range map[string]int{"cached": 1 << 30, "not cached": 0} {
		t.Run(name, func(t *testing.T) {
			tune := noKeepalive
			tune.cacheSize = cacheSize
			j := newJob(t, 3, tune)
			j.transmit(0, 1, nil)
			j.transmit(0, 2, nil)
			sender, receiver, buf := j.ranks[0], j.ranks[1], noise(1<<20)
			begin(sender.Send, 1, buf)
			abandoned := begin(sender.Send, 1, buf)
			j.until(func() bool { _, ok := receiver.Probe(fabric.Envelope{}); return ok })
			sender.Failed(1, errors.New("it broke the protocol"))
			j.until(abandoned.completed, sender)
			require.Empty(t, sender.nic.registry.leases)
			clear(buf)
			begin(sender.Send, 2, buf)
			require.Len(t, sender.nic.peers[2].exposed, 1)

			in := begin(receiver.Recv, 0, bytes.Repeat([]byte{1}, len(buf)))
			j.until(in.completed, receiver)
			require.True(t, bytes.Equal(buf, in.Buf), "the get should have succeeded")
			require.ErrorIs(t, in.Err, fabric.ErrPeerFailed)
		})
	}
}
