package bootstrap_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

// launcherVariable tells TestPMI that it is a rank, and what to expect.
const launcherVariable = "WEFTTEST_LAUNCHER"

func TestPMI(t *testing.T) {
	if launcher := os.Getenv(launcherVariable); launcher != "" {
		require.True(t, bootstrap.Launched())
		s, err := bootstrap.Open(t.Context())
		require.NoError(t, err)
		_, err = bootstrap.Open(t.Context())
		require.ErrorContains(t, err, "already joined")
		require.True(t, bootstrap.Launched())
		exercise(t, s, launcher, 4)
		fmt.Println("exercised")
		return
	}

	const again = "-test.run=^TestPMI$"
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Run("weft run", func(t *testing.T) {
		cmd := exec.Command(proctest.Weft(t), "run", "-n", "4", "-timeout", "1m", os.Args[0], again)
		cmd.Env = append(cmd.Environ(), launcherVariable+"="+bootstrap.WeftRun)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, 4, strings.Count(string(out), "exercised"))
	})
	for _, port := range []bool{false, true} {
		t.Run(fmt.Sprint("hydra/port=", port), func(t *testing.T) {
			cmd := exec.Command(proctest.Need(t, "mpiexec.hydra"), "-iface", "lo", "-n", "4", os.Args[0], again)
			if port {
				cmd.Args = slices.Insert(cmd.Args, 1, "-pmi-port")
			}
			cmd.Env = append(cmd.Environ(), launcherVariable+"=pmi", "MPIEXEC_TIMEOUT=60")
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Equal(t, 4, strings.Count(string(out), "exercised"))
		})
	}
}

func TestChildOfARankCannotJoin(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Run(t, 2)
		return
	}
	if os.Getenv("WEFTTEST_CHILD") != "" {
		_, err := bootstrap.Open(t.Context())
		fmt.Println(err)
		return
	}
	before := os.Environ()
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	for _, env := range [][]string{before, os.Environ()} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = slices.Concat(env, []string{"WEFTTEST_CHILD=1"})
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Regexp(t, "as a job of one|for a job of one|already joined the job", string(out))
	}
	require.NoError(t, s.Barrier(t.Context()))
	require.NoError(t, s.Close(t.Context()))
}

func TestBarrierNamesTheRankThatLeft(t *testing.T) {
	if !proctest.IsRank() {
		r := proctest.Try(t, 3, proctest.Options{KeepGoing: true})
		assert.Equal(t, 5, r.Status, r)
		assert.Equal(t, 2, strings.Count(r.Stdout, "--- PASS"), r)
		return
	}
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	if s.Identity().Rank == 1 {
		os.Exit(5)
	}
	var peer *fabric.PeerError
	require.ErrorAs(t, s.Barrier(t.Context()), &peer)
	assert.Equal(t, 1, peer.Rank)
	require.NoError(t, s.Close(t.Context()))
}
