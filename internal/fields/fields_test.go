package fields_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/internal/fields"
)

func TestSplitUndoesJoinAndRefusesAPart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want [][]byte
		for i, length := range rapid.SliceOfN(rapid.IntRange(0, 300), 1, 6).Draw(t, "lengths") {
			want = append(want, bytes.Repeat([]byte{byte(0x7e + i)}, length))
		}
		packed := fields.Join(want...)
		got, err := fields.Split(packed, len(want))
		require.NoError(t, err)
		require.True(t, slices.EqualFunc(want, got, bytes.Equal))

		_, err = fields.Split(packed[:rapid.IntRange(0, len(packed)-1).Draw(t, "cut")], len(want))
		require.Error(t, err)
	})
}
