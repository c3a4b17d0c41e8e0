package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/settings"
)

func TestInfo(t *testing.T) {
	got := finish(t, weft(t, "info"), "WEFT_FABRIC=")
	require.Zero(t, got.status, got.stderr)
	for _, want := range []string{`^weft `, `fallback +chosen`, `ucx +not compiled in.*-tags ucx`, `Launcher\s+none`, `127\.0\.0\.1`} {
		assert.Regexp(t, want, got.stdout)
	}
	assert.Regexp(t, `Locked memory.*\n +(no limit|at most \d+ KiB)`, got.stdout)
	for _, r := range settings.Rows() {
		assert.Contains(t, got.stdout, r.Name)
	}
}

func TestInfoUnderALauncher(t *testing.T) {
	got := finish(t, weft(t, "run", "-n", "3", "-fabric", "tcp", built(t, "weft"), "info"))
	require.Zero(t, got.status, got.stderr)
	assert.Equal(t, 1, strings.Count(got.stdout, "weft run, with a job of 3"))
	assert.Regexp(t, `tcp +chosen by WEFT_FABRIC`, got.stdout)
	assert.Regexp(t, `fallback +compiled in, but WEFT_FABRIC is tcp`, got.stdout)

	got = finish(t, weft(t, "info"), "SLURM_STEP_NUM_TASKS=4")
	assert.Contains(t, got.stdout, "--mpi=pmi2")
}

func TestInfoNamesBadSettings(t *testing.T) {
	got := finish(t, weft(t, "info"), "WEFT_SPIN=fast", "WEFT_FABRIC=mxm", "WEFT_CHEK=1")
	assert.Equal(t, statusUsage, got.status)
	assert.Regexp(t, `WEFT_SPIN +"fast"`, got.stdout)
	assert.NotContains(t, got.stdout, "chosen")
	for _, want := range []string{`WEFT_SPIN="fast"`, "-tags mxm", "WEFT_CHEK"} {
		assert.Contains(t, got.stderr, want)
	}
}
