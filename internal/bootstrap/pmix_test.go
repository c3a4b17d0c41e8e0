//go:build pmix && linux && cgo

package bootstrap_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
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

// mpirunOnTwoNodes returns the command that runs the current test as two ranks on each of two
// nodes, which have their own host names and PMIx servers. Each rank prints its fences.
func mpirunOnTwoNodes(t *testing.T) string {
	dir := t.TempDir()
	library, shell := filepath.Join(dir, "pmixfence.so"), filepath.Join(dir, "shell")
	const build = `"$1" -std=gnu99 -shared -fPIC -o "$2" testdata/pmixfence.c $(pkg-config --cflags pmix) -ldl`
	out, err := exec.Command("sh", "-c", build, "sh", proctest.Need(t, "cc"), library).CombinedOutput()
	require.NoError(t, err, "%s", out)
	script := fmt.Sprintf("#!/bin/sh\nnode=$1; shift\nexec %s --uts sh -c \"hostname $node; $*\"\n", proctest.Need(t, "unshare"))
	require.NoError(t, os.WriteFile(shell, []byte(script), 0o700))
	flags := fmt.Sprintf("--mca plm_rsh_agent '%s' --mca oob_tcp_if_include lo --mca if_base_do_not_resolve 1 --host a:2,b:2 -x LD_PRELOAD='%s'", shell, library)
	return fmt.Sprintf(`set -- %s "$@"; %s`, flags, mpirun(t, 4))
}

func TestPMIxCollectsOnlyAtStartUp(t *testing.T) {
	const n, barriers = 4, 5
	if os.Getenv(launcherVariable) == "" {
		out, status := isolated(t, mpirunOnTwoNodes(t))
		require.Zero(t, status, out)
		assert.Equal(t, n*2, strings.Count(out, "a fence collects"), out)
		assert.Equal(t, n*barriers, strings.Count(out, "a fence only waits"), out)
		return
	}
	ctx := t.Context()
	s, err := bootstrap.Open(ctx)
	require.NoError(t, err)
	id := s.Identity()
	require.Equal(t, 2, id.LocalSize)
	oneHost, err := locality.OneHost(ctx, fabric.Config{Rank: id.Rank, Size: n, Bootstrap: s}, host.ID())
	require.NoError(t, err)
	assert.False(t, oneHost)

	// One rank puts before each barrier but the last. All must see what has been put so far.
	for round := range barriers {
		if id.Rank == round {
			require.NoError(t, s.Put(ctx, "value", fmt.Append(nil, round)))
		}
		require.NoError(t, s.Barrier(ctx))
		for rank := range min(round+1, n) {
			value, err := s.Get(ctx, rank, "value")
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(rank), string(value))
			_, err = s.Get(ctx, rank, "absent")
			assert.Error(t, err)
		}
	}
	require.NoError(t, s.Barrier(ctx)) // a node whose ranks have left answers no Get
	require.NoError(t, s.Close(ctx))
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
