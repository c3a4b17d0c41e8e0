//go:build ugni && linux && cgo

package ugni

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

// eachAlignment calls f with every skew of both ends, for sizes on either side
// of each threshold. It checks that f fills dst from src, and nothing around it.
func eachAlignment(t *testing.T, source []byte, f func(dst []byte, offset int)) {
	for _, edge := range []int{unit, bounceSize, directSize, 5 * directSize} {
		for i := range unit * unit * (2*unit - 1) {
			offset, skew, size := i%unit, i/unit%unit, edge+i/unit/unit-unit+1
			got := make([]byte, size+2*unit)
			want := bytes.Clone(got)
			copy(want[skew:][:size], source[offset:])
			f(got[skew:][:size], offset)
			require.True(t, bytes.Equal(want, got), "%d bytes, from offset %d to offset %d", size, offset, skew)
		}
	}
}

func TestGetAtEveryAlignment(t *testing.T) {
	onEachDevice(t, func(t *testing.T) {
		j := newJob(t, 2, noKeepalive)
		w := j.newWindow(5*directSize + 2*unit - 2) // the last get ends with it
		copy(w.bytes, noise(len(w.bytes)))
		eachAlignment(t, w.bytes, func(dst []byte, offset int) { j.await(w.get(dst, offset)) })
	})
}

func TestMessageAtEveryAlignment(t *testing.T) {
	onEachDevice(t, func(t *testing.T) {
		j := newJob(t, 2, noKeepalive)
		source := noise(6 * directSize)
		eachAlignment(t, source, func(dst []byte, offset int) {
			j.await(begin(j.ranks[1].Recv, 0, dst), begin(j.ranks[0].Send, 1, source[offset:][:len(dst)]))
		})
	})
}

// With faults on, the model fails one post in twelve, and spoils what a failed
// get was to fill.
func TestTransientErrorsAreRetried(t *testing.T) {
	steer(t, "FAULTS", "3")
	j := newJob(t, 2, noKeepalive)
	w := j.newWindow(1 << 20)
	for i := range 100 {
		data := noise(1 + i*i*7)
		back := make([]byte, len(data))
		j.await(w.put(data, i), w.flush(1))
		j.await(w.get(back, i))
		require.True(t, bytes.Equal(data, back), "%d bytes", len(data))
	}
}
