//go:build ugni && linux && cgo

package ugni

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/ugni/internal/gni"
)

func TestMailboxesOutlastTheProgramsRegistrations(t *testing.T) {
	const registrations = 96
	steer(t, "REGISTRATIONS", strconv.Itoa(registrations))
	steer(t, "FAULTS", "0")
	j := newJob(t, 2*firstBlock+2, noKeepalive)
	hub := j.ranks[0]
	hub.nic.registry.share = registrations // as if other libraries had taken all that the share leaves
	data := noise(eagerLimit + 1)
	var sends []*request
	for peer := 1; peer < len(j.ranks); peer++ {
		j.transmit(0, peer, nil)
		for exposed := -1; exposed < len(hub.nic.peers[peer].exposed); {
			exposed = len(hub.nic.peers[peer].exposed)
			sends = append(sends, begin(hub.Send, peer, bytes.Clone(data)))
			j.until(hub.nic.peers[peer].Drained)
		}
		_, err := hub.Alloc(1)
		require.Error(t, err, "the unmatched sends should hold every registration")
	}
	for _, send := range sends {
		in := begin(j.ranks[send.Peer].Recv, 0, make([]byte, len(data)))
		j.await(in, send)
		require.True(t, string(data) == string(in.Buf))
	}
}

// A block of huge pages is longer than was asked for, and no multiple of a mailbox.
func TestMailboxesFillALongerBlock(t *testing.T) {
	j := newJob(t, 2*firstBlock+4, noKeepalive)
	pool, blocks := &j.ranks[0].nic.mailboxes, 0
	allocBlock := pool.allocBlock
	pool.allocBlock = func(size int) (*gni.Memory, error) {
		blocks++
		return allocBlock(size + 2*pool.stride + 1)
	}
	for peer := 1; peer <= 2*firstBlock+2; peer++ {
		j.transmit(peer, 0, noise(8))
	}
	require.Equal(t, 1, blocks)
	j.transmit(2*firstBlock+3, 0, noise(8))
}
