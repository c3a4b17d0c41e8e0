//go:build ugni && linux && cgo

package ugni

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMailboxesOutlastTheProgramsRegistrations(t *testing.T) {
	const registrations = 96
	steer(t, "REGISTRATIONS", strconv.Itoa(registrations))
	steer(t, "FAULTS", "0")
	j := newJob(t, 2*firstBlock+2, noKeepalive)
	hub := j.ranks[0]
	hub.nic.budget = registrations // as if other libraries had taken all that the budget leaves
	data := noise(eagerLimit + 1)
	var sends []*request
	for peer := 1; peer < len(j.ranks); peer++ {
		j.transmit(0, peer, nil)
		for exposed := -1; exposed < len(hub.nic.peers[peer].exposed); {
			exposed = len(hub.nic.peers[peer].exposed)
			sends = append(sends, begin(hub.Send, peer, data))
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
