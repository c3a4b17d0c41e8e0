package shm

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/cacheline"
)

// ownProcess skips the test where the kernel denies copying.
func ownProcess(t testing.TB) process {
	self := process(os.Getpid())
	if err := self.readInto(make([]byte, 1), addressOf(own)); err != nil {
		t.Skip(err)
	}
	return self
}

var own = make([]byte, 1)

// skewedBuffers returns random data, and a buffer with room on both sides for as much. The room begins
// a page into the buffer, and skew bytes further into that page than the data does into its own.
func skewedBuffers(size, skew int) (src, padded []byte) {
	src, padded = make([]byte, 64<<10+size)[:size], make([]byte, 64<<10+size) // which is too long for the stack
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)                              // it cannot fail
	start := (addressOf(src) + uint64(skew) - addressOf(padded)) % pageSize
	return src, padded[start:][:size+2*pageSize]
}

func TestASkewedReadFillsItsBufferAndNoMore(t *testing.T) {
	self := ownProcess(t)
	for _, size := range []int{32, 33, pageSize, 100_001} {
		for _, skew := range []int{1, 8, 31} {
			src, padded := skewedBuffers(size, skew)
			require.NoError(t, self.readAndShift(padded[pageSize:][:size], addressOf(src), skew))
			padding := make([]byte, pageSize)
			require.True(t, bytes.Equal(bytes.Join([][]byte{padding, src, padding}, nil), padded), "%d bytes, skew %d", size, skew)
		}
	}
}

func TestReadsOfEverySkewAndShortLength(t *testing.T) {
	self := ownProcess(t)
	for skew := range 40 {
		for size := 1; size < 40; size++ {
			src, padded := skewedBuffers(size, skew)
			dst := padded[pageSize:][:size]
			require.NoError(t, self.readInto(dst, addressOf(src)))
			require.Equal(t, src, dst)
		}
	}
}

func TestASenderLeavesACopyThatWouldStallToTheReceiver(t *testing.T) {
	for _, skew := range []int{0, 8, 32} {
		src, padded := skewedBuffers(2*minChunk, skew)
		dst := padded[pageSize:][:len(src)]
		c, _ := newConn(t)
		c.process, c.out = ownProcess(t), c.in
		c.startGet(get{dst: dst, src: addressOf(src)})
		stalls := cacheline.StallingSkew(addressOf(dst), addressOf(src)) != 0
		require.Equal(t, !stalls, c.writeChunk(), "skew %d", skew)
		require.Equal(t, !stalls, bytes.Equal(src[minChunk:], dst[minChunk:]), "skew %d", skew)
	}
}

func BenchmarkRead(b *testing.B) {
	self := ownProcess(b)
	for _, skew := range []int{0, 1, 8, 31, 32} {
		b.Run(fmt.Sprint("skew=", skew), func(b *testing.B) {
			src, padded := skewedBuffers(maxChunk, skew)
			b.SetBytes(maxChunk)
			for b.Loop() {
				require.NoError(b, self.readInto(padded[pageSize:][:maxChunk], addressOf(src)))
			}
		})
	}
}
