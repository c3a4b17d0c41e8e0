package settings_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/settings"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int{
		"0": 0, "010": 10, "12 B": 12, "64M": 64 << 20, "64MiB": 64 << 20, "64Mi": 64 << 20,
		" 64 mb\r": 64 << 20, ".5k": 512, "2.k": 2048, "0.1K": 102, "1G": 1 << 30,
		strconv.Itoa(math.MaxInt): math.MaxInt,
	} {
		got, err := settings.ParseSize(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{
		"", "M", "-1", "1.5", "1e3", "0x10", "1 2", "1,000", "64X", "64ib", "8388608T", "9223372036854775808",
	} {
		_, err := settings.ParseSize(text)
		assert.Error(t, err, text)
	}
}

func TestParseDurationRefuses(t *testing.T) {
	for _, text := range []string{"", "5", "-1s", "1 5s", "soon", "9999999h"} {
		_, err := settings.ParseDuration(text)
		assert.Error(t, err, text)
	}
}
