//go:build ugni && linux && cgo

package ugni

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSendsOfOneBufferShareItsKey(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	j.transmit(0, 1, nil)
	sender, data := j.ranks[0], noise(eagerLimit+1)
	var sends []*request
	for range 3 {
		sends = append(sends, begin(sender.Send, 1, data))
	}
	require.Len(t, sender.nic.peers[1].exposed, 1)
	for i, send := range sends {
		require.Len(t, sender.nic.registry.leases, len(sends)-i)
		in := begin(j.ranks[1].Recv, 0, make([]byte, len(data)))
		j.await(in, send)
		require.True(t, string(data) == string(in.Buf))
	}
	require.Empty(t, sender.nic.peers[1].exposed)
}

// The job may have far fewer registrations than the device has.
func TestUnmatchedSendsLeaveRegistrationsForWindows(t *testing.T) {
	steer(t, "REGISTRATIONS", "60")
	steer(t, "FAULTS", "0")
	j := newJob(t, 4, noKeepalive)
	data := noise(eagerLimit + 1)
	for i, r := range j.ranks {
		next := (i + 1) % len(j.ranks)
		j.transmit(i, next, nil)
		for range 20 {
			begin(r.Send, next, bytes.Clone(data))
			j.until(r.nic.peers[next].Drained)
		}
	}
	for _, r := range j.ranks {
		_, err := r.Alloc(1)
		require.NoError(t, err)
		require.Equal(t, r.nic.registry.share, r.nic.registry.count, "the sends should hold all that they may")
	}
}

func TestSendFromReadOnlyMemory(t *testing.T) {
	data, err := unix.Mmap(-1, 0, 1<<20, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	newJob(t, 2, noKeepalive).transmit(0, 1, data)
	require.NoError(t, unix.Munmap(data))
}
