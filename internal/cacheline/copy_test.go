package cacheline

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopyAgreesWithTheBuiltIn(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for length, cases := range map[int]int{0: 10, 100: 100, 257: 1000, 1000: 1000, 2 << 10: 1000, 16 << 10: 1000, 1<<20 + 5: 20, 5 << 20: 3} {
		got := make([]byte, 3*length+16<<10)
		_, _ = source.Read(got) // it cannot fail
		want := bytes.Clone(got)
		for range cases {
			// The buffers overlap, touch or lie apart, in either order.
			low := random.IntN(64)
			high := low + []int{0, random.IntN(length + 1), length, length + 4<<10}[random.IntN(4)] + random.IntN(2)*random.IntN(80)
			to, from := low, high
			if random.IntN(2) == 0 {
				to, from = high, low
			}
			toEnd, fromEnd := to+length+random.IntN(3), from+max(length-1+random.IntN(3), 0)

			require.Equal(t, copy(want[to:toEnd], want[from:fromEnd]), Copy(got[to:toEnd], got[from:fromEnd]))
			require.True(t, bytes.Equal(want, got), "[%d:%d] from [%d:%d]", to, toEnd, from, fromEnd)
			_, _ = source.Read(got[to:toEnd]) // or the bytes would come to repeat
			copy(want[to:toEnd], got[to:])
		}
	}
}

func TestCopyApartWritesItsSourceAndNoMore(t *testing.T) {
	src := make([]byte, 3<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // it cannot fail
	for n := range src {
		offset := n % 67
		got, want := make([]byte, n+200), make([]byte, n+200)
		copy(want[offset:], src[:n])
		CopyApart(got[offset:], src[:n])
		require.True(t, bytes.Equal(want, got), "%d bytes", n)
	}
}
