//go:build unix

package launch_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
)

// What a user sees of a job is tested through the weft command.

func TestRunLeavesNothingBehind(t *testing.T) {
	descriptors := func() int {
		dir, err := os.Open("/dev/fd")
		require.NoError(t, err)
		defer dir.Close()
		names, err := dir.Readdirnames(0)
		require.NoError(t, err)
		return len(names)
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer null.Close()
	before := descriptors()

	for _, port := range []bool{false, true} {
		status, err := launch.Run(launch.Spec{Stdout: null, Stderr: null, Program: "true", N: 3, Port: port})
		require.NoError(t, err)
		assert.Zero(t, status)

		_, err = launch.Run(launch.Spec{Stdout: null, Stderr: null, Program: "/no/such/program", N: 3, Port: port})
		assert.ErrorIs(t, err, os.ErrNotExist)

		signals := make(chan os.Signal, 1)
		signals <- syscall.SIGTERM
		status, err = launch.Run(launch.Spec{Stdout: null, Stderr: null, Program: "sleep", Args: []string{"1000"}, N: 3, Port: port, Signals: signals})
		require.NoError(t, err)
		assert.Equal(t, 128+int(syscall.SIGTERM), status)
	}
	goleak.VerifyNone(t)
	assert.Equal(t, before, descriptors())
}
