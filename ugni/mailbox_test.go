//go:build ugni && linux && cgo

package ugni

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMailboxesOutlastTheProgramsRegistrations(t *testing.T) {
	const registrations = 8
	steer(t, "REGISTRATIONS", "8")
	steer(t, "FAULTS", "0")
	j := newJob(t, 2*firstBlock+2, noKeepalive)
	hub := j.ranks[0]
	data := noise(eagerLimit + 1)
	var sends []*request
	for peer := 1; peer < len(j.ranks); peer++ {
		j.transmit(0, peer, nil)
		for range registrations {
			sends = append(sends, begin(hub.Send, peer, data))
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
