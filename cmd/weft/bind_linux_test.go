package main

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunBinds(t *testing.T) {
	n := min(runtime.NumCPU(), 4)
	masks := func(flag string) map[string]bool {
		got := finish(t, weft(t, "run", "-n", strconv.Itoa(n), flag, "grep", "Cpus_allowed:", "/proc/self/status"))
		require.Zero(t, got.status, got.stderr)
		distinct := map[string]bool{}
		for line := range strings.Lines(got.stdout) {
			distinct[line] = true
		}
		return distinct
	}
	assert.Len(t, masks("-bind"), n)
	assert.Len(t, masks("-bind=false"), 1)
}
