//go:build ucx && linux && cgo

package ucx_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

func buildSignals(t *testing.T, tags string) string {
	program := filepath.Join(t.TempDir(), "signals")
	out, err := exec.CommandContext(t.Context(), proctest.Need(t, "go"), "build", "-tags", tags, "-o", program, "./testdata/signals").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func run(t *testing.T, wantStatus int, args ...string) string {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(cmd.Environ(), "GOTRACEBACK=single")
	out, err := cmd.CombinedOutput()
	require.Equal(t, wantStatus, cmd.ProcessState.ExitCode(), "%v\n%s", err, out)
	return string(out)
}

func TestSignals(t *testing.T) {
	program := buildSignals(t, "ucx")
	assert.Contains(t, run(t, 0, program, "nil"), "recovered: runtime error: invalid memory address")
	assert.Equal(t, "notified: hangup\n", run(t, 0, program, "notify"))
	assert.Equal(t, "ignored: true\n", run(t, 0, proctest.Need(t, "nohup"), program, "ignored"))

	report := run(t, 2, program, "crash")
	assert.Regexp(t, `(?s)SIGSEGV.*\nstore_through\n.*\ncrash_in_c\n.*\nmain\.main\.func1`, report)
	assert.Contains(t, report, "runtime.gopark", "the other goroutines' stacks")
	assert.Contains(t, run(t, 2, program, "jump"), "main.main.func1")
}

func TestSignalsWithoutOurTraceback(t *testing.T) {
	report := run(t, 2, buildSignals(t, "ucx,nocgotraceback"), "crash")
	assert.Contains(t, report, "main.main.func1")
	assert.NotContains(t, report, "store_through")
}
