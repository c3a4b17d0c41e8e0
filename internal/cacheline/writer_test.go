package cacheline

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAWriterFollowsTheCosts(t *testing.T) {
	const length = 8 << 10
	var w Writer
	// write returns how many of some periods' writes were streamed.
	write := func(periods int, cached, streamed time.Duration) (count int) {
		for range periods * settledPeriod {
			streams, trial := w.plan()
			w.count++
			took := cached
			if streams {
				took, count = streamed, count+1
			}
			if trial {
				w.record(streams, length, took)
			}
		}
		return count
	}
	const warmUp = 2 * maxVotes
	write(warmUp, 700, 800)
	require.Equal(t, 1, write(1, 700, 800), "near, only the trial streams")
	w.record(false, length, 50_000)
	w.record(true, length, 800)
	require.False(t, w.streaming.Predicts(), "one interrupted trial changes nothing")
	write(warmUp, 2300, 800)
	require.Equal(t, settledPeriod-1, write(1, 2300, 800), "far")
	write(warmUp, 850, 800)
	require.False(t, w.streaming.Predicts(), "a small gain is not worth the reader's reading from memory")
}

func TestStreamingCopiesAsCopyDoes(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	someBytes := func() []byte {
		b := make([]byte, 64+random.IntN(4*MinStreamed))
		_, _ = source.Read(b) // it cannot fail
		return b
	}
	for i := range 2000 {
		got, src, at := someBytes(), someBytes()[random.IntN(64):], random.IntN(64)
		want, end := slices.Clone(got), max(at, len(got)-random.IntN(64))
		w := Writer{count: uint(i), streaming: Predictor(random.IntN(2))}
		tested := []func(dst, src []byte) int{w.Copy, Stream}[random.IntN(2)]
		require.Equal(t, copy(want[at:end], src), tested(got[at:end], src))
		require.Equal(t, want, got)
	}
}
