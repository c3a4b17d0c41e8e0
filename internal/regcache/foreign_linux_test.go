package regcache_test

import (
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
