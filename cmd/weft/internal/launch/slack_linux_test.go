package launch_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
)

func TestOnlyOversubscribedRanksGetSlackTimers(t *testing.T) {
	runtime.LockOSThread() // so that each job starts from the thread that the last one changed
	defer runtime.UnlockOSThread()
	slack := func(ranks int) string {
		file := filepath.Join(t.TempDir(), "slack")
		script := `[ $PMI_RANK != 0 ] || cat /proc/self/timerslack_ns >"$0"`
		status, err := launch.Run(launch.Spec{Stdout: os.Stdout, Stderr: os.Stderr, Program: "sh", Args: []string{"-c", script, file}, N: ranks})
		require.NoError(t, err)
		require.Zero(t, status)
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		return string(text)
	}
	usual := slack(1)
	require.Equal(t, "500000\n", slack(runtime.NumCPU()+1))
	require.Equal(t, usual, slack(1))
	require.NotEqual(t, "500000\n", usual)
}
