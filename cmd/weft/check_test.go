package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckPasses(t *testing.T) {
	for _, fabric := range []string{"tcp", "loopback"} {
		got := finish(t, weft(t, "check", "-n", "2", "-fabric", fabric))
		require.Zero(t, got.status, got)
		assert.Regexp(t, `^(ok +\w+ +\S+\n)+PASS +\d+ cases on fabric `+fabric+" in a job of 2\n$", got.stdout)
		assert.Equal(t, 1, strings.Count(got.stdout, " Connect "))
	}
}

func TestCheckFails(t *testing.T) {
	// Loopback cannot connect two processes.
	got := finish(t, weft(t, "run", "-n", "2", built(t, "weft"), "check", "-fabric", "loopback"))
	assert.Equal(t, 1, got.status)
	assert.Contains(t, got.stdout, "FAIL ")
	assert.NotContains(t, got.stdout, "PASS")
}

func TestCheckNoticesAnotherJobSize(t *testing.T) {
	got := finish(t, weft(t, "run", "-n", "1", built(t, "weft"), "check", "-n", "4"))
	assert.Equal(t, 1, got.status)
	assert.Contains(t, got.stderr, "-n 4, but the launcher started a job of 1")
}
