package cgosupport_test

import (
	"runtime"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

func TestPinKeepsABufferAliveUntilRelease(t *testing.T) {
	var pin cgosupport.Pin
	buf := make([]byte, 1024)
	alive := weak.Make(&buf[0])
	assert.True(t, pin.Hold(buf[8:]) == unsafe.Pointer(&buf[8]))
	runtime.GC()
	assert.True(t, alive.Value() != nil, "collected while held")
	pin.Release()
	runtime.GC()
	assert.True(t, alive.Value() == nil, "kept after Release")
}

func TestPinOfNothing(t *testing.T) {
	var pin cgosupport.Pin
	assert.Nil(t, pin.Hold(nil))
	assert.Nil(t, pin.Hold(make([]byte, 0, 8)))
	assert.NotPanics(t, pin.Release)
}

func TestPinAllocatesNothing(t *testing.T) {
	var pin cgosupport.Pin
	buf := make([]byte, 1024)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		pin.Hold(buf)
		pin.Release()
	}))
}
