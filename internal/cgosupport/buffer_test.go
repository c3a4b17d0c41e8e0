package cgosupport_test

import (
	"runtime"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

func TestBufferCopiesWhatFitsInline(t *testing.T) {
	b := cgosupport.Buffer{Inline: make([]byte, 4)}
	inline := unsafe.Pointer(&b.Inline[0])
	assert.True(t, b.Source([]byte("weft")) == inline)
	assert.False(t, b.Pinned())

	buf := []byte("....")
	assert.True(t, b.Sink(buf) == inline)
	b.Collect(buf, 2)
	assert.Equal(t, "we..", string(buf))
}

func TestBufferPinsWhatIsLonger(t *testing.T) {
	b := cgosupport.Buffer{Inline: make([]byte, 4)}
	buf := []byte("longer")
	assert.True(t, b.Sink(buf) == unsafe.Pointer(&buf[0]))
	assert.True(t, b.Pinned())
	b.Collect(buf, len(buf))
	assert.Equal(t, "longer", string(buf))
	b.Release()
	assert.False(t, b.Pinned())
}

func TestLeakedMemoryOutlivesRelease(t *testing.T) {
	var b cgosupport.Buffer
	buf := make([]byte, 1024)
	alive := weak.Make(&buf[0])
	b.Sink(buf)
	b.Leak()
	b.Release()
	runtime.GC()
	assert.True(t, alive.Value() != nil)
}
