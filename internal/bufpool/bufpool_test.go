package bufpool_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bufpool"
)

func TestSizesAndAlignment(t *testing.T) {
	for range 2 { // new, then recycled
		for _, n := range []int{0, 1, 31, 32, 33, 4095, 4096, 4097, 1 << 20, 64<<20 + 1} {
			b := bufpool.Get(n)
			require.Equal(t, n, len(b.Bytes))
			require.LessOrEqual(t, cap(b.Bytes), max(2*n, 32))
			require.Zero(t, uintptr(unsafe.Pointer(unsafe.SliceData(b.Bytes)))%8)
			b.Bytes = b.Bytes[:n/2] // which does not change its pool
			b.Free()
		}
	}
	(*bufpool.Buffer)(nil).Free()
}

func TestCopiesAreSeparate(t *testing.T) {
	data := []byte("warp")
	first := bufpool.Copy(data)
	copy(data, "weft")
	second := bufpool.Copy(data)
	require.Equal(t, "warp weft", string(first.Bytes)+" "+string(second.Bytes))
}

// The race detector drops a quarter of what a pool is given, which the average
// rounds away.
func TestSteadyUseAllocatesNothing(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(1000, func() { bufpool.Get(1000).Free() }))
}
