//go:build unix

package launch_test

import (
	"context"
	"os"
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
	before := descriptors()

	for _, port := range []bool{false, true} {
		status, err := launch.Run(t.Context(), launch.Spec{Program: "true", N: 3, Port: port})
		require.NoError(t, err)
		assert.Zero(t, status)

		_, err = launch.Run(t.Context(), launch.Spec{Program: "/no/such/program", N: 3, Port: port})
		assert.ErrorIs(t, err, os.ErrNotExist)

		ctx, cancel := context.WithCancel(t.Context())
		_, err = launch.Run(ctx, launch.Spec{Program: "sleep", Args: []string{"1000"}, N: 3, Port: port, Started: cancel})
		assert.ErrorIs(t, err, context.Canceled)
	}
	goleak.VerifyNone(t)
	assert.Equal(t, before, descriptors())
}
