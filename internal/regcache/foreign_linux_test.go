package regcache_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func mapping(t *testing.T) []byte {
	buf, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(buf)) })
	return buf
}

func TestForeignMemoryIsNeverKept(t *testing.T) {
	a := newAdapter(t, 1<<30, 100)
	r := a.transfer(mapping(t))
	assert.True(t, r.gone)
	assert.False(t, r.writable, "a mapping that is only sent may be read-only")
}

func TestAddedMemoryIsServedUntilItIsRemoved(t *testing.T) {
	a := newAdapter(t, 0, 0)
	window := mapping(t)
	own := &registration{start: addressOf(window), end: addressOf(window) + size}
	e := a.Add(window, own)
	assert.False(t, a.EvictIdle())
	assert.Same(t, own, a.transfer(window[100:]))
	a.Remove(e)
	assert.NotSame(t, own, a.transfer(window[100:]))
	a.Close()
	assert.False(t, own.gone, "that is for its owner to do")
}

func TestForeignMemoryEvictsOnlyWhatItNeeds(t *testing.T) {
	const room = 4
	a := newAdapter(t, 1<<30, room)
	a.room = room
	var buffers [room][]byte
	for i := range buffers {
		buffers[i] = make([]byte, size)
		a.transfer(buffers[i])
	}
	for range 2 {
		_, err := a.Acquire(mapping(t), false)
		require.NoError(t, err)
	}
	assert.EqualValues(t, 2, a.Stats().Evicted)
	runtime.KeepAlive(buffers)
}
