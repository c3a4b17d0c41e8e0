package bootstrap_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

// isolated runs a shell command in a new network that has only loopback, so that
// any port is free and none is exposed. In it, "$@" runs the current test.
func isolated(t *testing.T, command string) (output string, status int) {
	proctest.Need(t, "ip")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "ip link set lo up; "+command,
		"sh", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(cmd.Environ(), launcherVariable+"=isolated", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		require.NotEqual(t, "1", os.Getenv("WEFTTEST_REQUIRE"), err)
		t.Skip("the test needs root, to make a namespace:", err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// exerciseOnce is what each of four ranks does under a launcher.
func exerciseOnce(t *testing.T, launcher string) {
	require.True(t, bootstrap.Launched())
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	_, err = bootstrap.Open(t.Context())
	require.ErrorContains(t, err, "already joined")
	exercise(t, s, launcher, 4)
	if !t.Failed() {
		fmt.Println("exercised")
	}
}

func TestTCPStore(t *testing.T) {
	if os.Getenv(launcherVariable) != "" {
		exerciseOnce(t, "rendezvous")
		return
	}
	out, _ := isolated(t, `for r in 3 2 1 0; do WEFT_ADDR=localhost:7400 WEFT_SECRET=s WEFT_RANK=$r WEFT_SIZE=4 "$@" & done; wait`)
	assert.Equal(t, 4, strings.Count(out, "exercised"), out)
}

func TestTCPStoreTakesItsPlaceFromALauncher(t *testing.T) {
	if os.Getenv(launcherVariable) != "" {
		exerciseOnce(t, "rendezvous")
		return
	}
	const step = "SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=$rank "
	for _, env := range []string{
		"FLUX_JOB_SIZE=4 FLUX_TASK_RANK=$rank",
		step + "PALS_RANKID=$rank PMI_RANK=$rank PMI_SIZE=4",
		step + "ALPS_APP_PE=$rank WEFT_FABRIC=tcp",
	} {
		out, _ := isolated(t, `export WEFT_ADDR=127.0.0.1:7400 WEFT_SECRET=s; for rank in 0 1 2 3; do `+env+` "$@" & done; wait`)
		assert.Equal(t, 4, strings.Count(out, "exercised"), "%s\n%s", env, out)
	}
}
