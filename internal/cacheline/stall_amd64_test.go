package cacheline

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFamilyIsTheKernels(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc/cpuinfo")
	}
	info, err := os.ReadFile("/proc/cpuinfo")
	require.NoError(t, err)
	require.Equal(t, string(regexp.MustCompile(`cpu family\s*: (\d+)`).FindSubmatch(info)[1]), fmt.Sprint(family()))
}

func TestStallingSkew(t *testing.T) {
	defer func(stalls bool) { stringCopyStalls = stalls }(stringCopyStalls)
	const src = 9*pageSize - 4
	for ahead, want := range map[int]int{0: 0, 1: 1, 31: 31, 32: 0, -8: 0, 3*pageSize + 8: 8, 8 - 3*pageSize: 8} {
		stringCopyStalls = true
		require.Equal(t, want, StallingSkew(uint64(src+ahead), src), "%d bytes ahead", ahead)
		stringCopyStalls = false
		require.Zero(t, StallingSkew(uint64(src+ahead), src))
	}
}
