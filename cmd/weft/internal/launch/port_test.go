package launch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cmd/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/bootstrap"
)

// The command uses a port only on Windows, so other systems test it here.
func TestRanksJoinThroughAPort(t *testing.T) {
	const ranks, rankVariable = 4, "WEFTTEST_PORT_RANK"
	ctx := t.Context()
	if os.Getenv(rankVariable) == "" {
		t.Setenv(rankVariable, "1")
		t.Setenv("GORACE", "atexit_sleep_ms=0")
		file, err := os.Create(filepath.Join(t.TempDir(), "output"))
		require.NoError(t, err)
		defer file.Close()
		status, err := launch.Run(launch.Spec{
			Program: os.Args[0], Args: []string{"-test.run=^" + t.Name() + "$"}, N: ranks,
			Port: true, Timeout: time.Minute, Stdout: file, Stderr: file,
		})
		require.NoError(t, err)
		out, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		assert.Zero(t, status, "%s", out)
		assert.Equal(t, ranks, strings.Count(string(out), "joined"))
		return
	}

	require.NotEmpty(t, os.Getenv("PMI_PORT"))
	s, err := bootstrap.Open(ctx)
	require.NoError(t, err)
	id := s.Identity()
	assert.Equal(t, bootstrap.WeftRun, id.Launcher)
	assert.Equal(t, ranks, id.Size)
	assert.Equal(t, ranks, id.LocalSize)
	value := func(rank int) []byte { return fmt.Appendf(nil, "%x %20000d", id.Secret, rank) }
	require.NoError(t, s.Put(ctx, "value", value(id.Rank)))
	require.NoError(t, s.Barrier(ctx))
	for rank := range ranks {
		got, err := s.Get(ctx, rank, "value")
		require.NoError(t, err)
		assert.Equal(t, value(rank), got)
	}
	require.NoError(t, s.Close(ctx))
	fmt.Println("joined")
}
