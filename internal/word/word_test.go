package word_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/word"
)

func TestApplyChangesOnlyItsNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory := append(make([]byte, 0, 16), rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "memory")...)
		width := 1 << rapid.IntRange(0, 3).Draw(t, "log width")
		at := width * rapid.IntRange(0, 16/width-1).Draw(t, "index")
		old, v := word.Load(memory[at:at+width]), rapid.Uint64().Draw(t, "operand")
		above := uint64(math.MaxUint64) << (8 * width) // as sign extension leaves
		for _, c := range []struct {
			kind          fabric.AtomicKind
			compare, want uint64
		}{
			{fabric.AtomicAdd, 0, old + v}, {fabric.AtomicAnd, 0, old & v}, {fabric.AtomicOr, 0, old | v},
			{fabric.AtomicXor, 0, old ^ v}, {fabric.AtomicSwap, 0, v},
			{fabric.AtomicCompareSwap, old | above, v}, {fabric.AtomicCompareSwap, old ^ 1, old},
		} {
			got, want := bytes.Clone(memory), bytes.Clone(memory)
			copy(want[at:at+width], binary.LittleEndian.AppendUint64(nil, c.want))
			a := fabric.Atomic{Kind: c.kind, Operand: v, Compare: c.compare}
			require.Equal(t, old, word.Apply(got[at:at+width], a))
			require.Equal(t, want, got, "kind %d", c.kind)
			require.Equal(t, c.want&^above, word.Next(a, width, old))
		}
	})
}

func TestAccumulateIsAtomic(t *testing.T) {
	const workers, times = 4, 2001
	repeated := func(v any) []byte {
		b, err := binary.Append(nil, binary.LittleEndian, v)
		require.NoError(t, err)
		return bytes.Repeat(b, 16/len(b))
	}
	for _, c := range []struct {
		kind       fabric.AtomicKind
		each, want any
	}{
		{fabric.AtomicAdd, uint8(1), uint8(workers * times % 256)},
		{fabric.AtomicAdd, int16(-1), int16(-workers * times)},
		{fabric.AtomicAdd, int32(-1), int32(-workers * times)},
		{fabric.AtomicAdd, int64(3), int64(3 * workers * times)},
		{word.AddFloat, float32(0.5), float32(workers * times * 0.5)},
		{word.AddFloat, -0.25, workers * times * -0.25},
	} {
		memory, operands := make([]byte, 16), repeated(c.each)
		var all sync.WaitGroup
		for range workers {
			all.Go(func() {
				for range times {
					word.Accumulate(memory, operands, c.kind, binary.Size(c.each))
				}
			})
		}
		all.Wait()
		require.Equal(t, repeated(c.want), memory, "%T", c.each)
	}
}
