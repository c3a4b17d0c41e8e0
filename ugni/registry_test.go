//go:build ugni && linux && cgo

package ugni

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

// Go's buffers are cached and mappings are not, but both count.
func TestRegistrationsKeepToTheRanksShare(t *testing.T) {
	steer(t, "REGISTRATIONS", "36")
	j := newJob(t, 2, noKeepalive)
	sender, data := j.ranks[0], noise(eagerLimit+1)
	const share = (36 - spareRegistrations) / 2 / 2
	var buffers [][]byte
	for range 3 * share {
		buffers = append(buffers, bytes.Clone(data))
		j.transmit(0, 1, buffers[len(buffers)-1])
		require.LessOrEqual(t, sender.nic.registry.count, share)
	}
	require.Positive(t, sender.Stats().Registrations.Evicted)

	var sends []*request
	for _, buf := range buffers {
		sends = append(sends, begin(sender.Send, 1, mapped(t, data)), begin(sender.Send, 1, buf))
		require.LessOrEqual(t, sender.nic.registry.count, share)
	}
	for _, send := range sends {
		in := begin(j.ranks[1].Recv, 0, make([]byte, len(data)))
		j.await(in, send)
		require.True(t, bytes.Equal(data, in.Buf))
	}
	require.Positive(t, sender.Stats().Registrations.Failed)
	require.Empty(t, sender.nic.registry.leases)
}

// mapped returns a copy of data outside Go's heap.
func mapped(t *testing.T, data []byte) []byte {
	buf, err := unix.Mmap(-1, 0, len(data), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(buf)) })
	copy(buf, data)
	return buf
}

func TestIdleRegistrationsMakeWayForAWindow(t *testing.T) {
	steer(t, "REGISTRATIONS", "36")
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	r, data := j.ranks[0], noise(1<<20)
	j.transmit(0, 1, data)
	require.Equal(t, len(data), r.Stats().Registrations.Bytes)
	for _, err := r.nic.domain.Alloc(1); err == nil; { // as other libraries might
		_, err = r.nic.domain.Alloc(1)
	}
	_, err := r.Alloc(1)
	require.NoError(t, err)
	require.Zero(t, r.Stats().Registrations.Bytes)
	runtime.KeepAlive(data)
}

// The model reaches memory by its address, so it would not send the old pages. The counts show that
// no registration has outlived its pages.
func TestReplacedPagesAreRegisteredAfresh(t *testing.T) {
	steer(t, "FAULTS", "0")
	const size = 1 << 20
	t.Run("a mapping", func(t *testing.T) {
		j := newJob(t, 2, noKeepalive)
		buf := mapped(t, noise(size))
		for range 3 {
			j.transmit(0, 1, buf)
			require.NoError(t, unix.Madvise(buf, unix.MADV_DONTNEED))
		}
		require.Equal(t, fabric.Registrations{Made: 3}, j.ranks[0].Stats().Registrations)
	})
	t.Run("a collected buffer", func(t *testing.T) {
		j := newJob(t, 2, noKeepalive)
		seen := map[uint64]bool{}
		for sends := 0; sends == len(seen); sends++ { // until an address comes again
			buf := noise(size)
			seen[gni.AddressOf(buf)] = true
			j.transmit(0, 1, buf)
			debug.FreeOSMemory()
			require.Less(t, sends, 100, "the cache keeps its buffers alive")
		}
		require.Zero(t, j.ranks[0].Stats().Registrations.Reused)
	})
}

// The model aborts if memory is deregistered under a post.
func TestFreeingARegionThatATransferUses(t *testing.T) {
	steer(t, "FAULTS", "0")
	j := newJob(t, 2, noKeepalive)
	w := j.newWindow(directSize)
	j.transmit(0, 1, nil)
	source, err := w.origin.Alloc(directSize)
	require.NoError(t, err)
	copy(source.Bytes, noise(directSize))
	put := w.put(source.Bytes, 0)
	w.origin.Free(source)
	j.await(put)
	require.Equal(t, noise(directSize), w.bytes)
}
