//go:build !race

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

func TestTheOtherWayOfCopying(t *testing.T) {
	stringCopyIsFast = !stringCopyIsFast // every amd64 has the instruction
	defer func() { stringCopyIsFast = !stringCopyIsFast }()
	t.Run("Copy", TestCopyAgreesWithTheBuiltIn)
	t.Run("Stream", TestStreamingCopiesAsCopyDoes)
}
