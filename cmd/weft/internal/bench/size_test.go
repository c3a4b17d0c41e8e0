package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseSizes(t *testing.T) {
	for list, want := range map[string][]int{
		"0": {0}, "8, 64k,1MiB": {8, 64 << 10, 1 << 20}, "0-4": {0, 1, 2, 4}, "3 - 13,1": {3, 6, 12, 1},
	} {
		got, err := ParseSizes(list)
		assert.NoError(t, err, list)
		assert.Equal(t, want, got, list)
	}
	for _, list := range []string{"", "8,", "-1", "big", "4-2", "1-", "1-2-4", "64G"} {
		_, err := ParseSizes(list)
		assert.Error(t, err, list)
	}
}

func TestFormatSize(t *testing.T) {
	for n, want := range map[int]string{0: "0 B", 1000: "1000 B", 1536 << 10: "1536 KiB", 64 << 20: "64 MiB"} {
		assert.Equal(t, want, FormatSize(n))
	}
}
