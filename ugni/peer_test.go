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
