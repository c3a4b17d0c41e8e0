//go:build pmix && linux && cgo

package bootstrap_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

// mpirun returns the command that runs the current test as n ranks.
func mpirun(t *testing.T, n int) string {
	proctest.Need(t, "mpirun.openmpi")
	return fmt.Sprintf(`TMPDIR='%s' mpirun.openmpi --allow-run-as-root --oversubscribe -n %d "$@"`, t.TempDir(), n)
}

func TestPMIx(t *testing.T) {
	if os.Getenv(launcherVariable) == "" {
		out, status := isolated(t, mpirun(t, 4))
		assert.Zero(t, status, out)
		assert.Equal(t, 4, strings.Count(out, "exercised"), out)
		return
	}
	exerciseOnce(t, "pmix")
	var nowhere [1]*int
	assert.Panics(t, func() { fmt.Println(*nowhere[0]) }, "the library has taken SIGSEGV")
}

func TestPMIxAbortEndsTheJob(t *testing.T) {
	if os.Getenv(launcherVariable) == "" {
		out, status := isolated(t, mpirun(t, 2))
		assert.Equal(t, 7, status, out)
		assert.NotContains(t, out, "timed out")
		return
	}
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	if s.Identity().Rank == 1 {
		s.Abort(7)
	}
	time.Sleep(time.Hour)
}

func TestPMIxRankEndsWithItsLauncher(t *testing.T) {
	if os.Getenv(launcherVariable) == "" {
		// The rank writes to the test's own pipe, which outlives mpirun.
		out, _ := isolated(t, `set -- sh -c 'exec "$@" 2>/proc/'$$'/fd/2' sh "$@"; `+mpirun(t, 1)+"; exit")
		assert.Contains(t, out, "the connection to the launcher was lost")
		return
	}
	_, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	launcher, err := os.FindProcess(os.Getppid())
	require.NoError(t, err)
	require.NoError(t, launcher.Kill())
	time.Sleep(time.Hour)
}
