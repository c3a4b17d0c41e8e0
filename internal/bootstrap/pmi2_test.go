//go:build (ugni || pmi2) && linux && cgo

package bootstrap_test

// These run under build/slurm/test, on Slurm's PMI-2 library or on a stand-in for
// Cray's.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

func isTask() bool { return os.Getenv(launcherVariable) != "" }

// again runs the current test in the processes that a command line starts.
func again(t *testing.T, command ...string) (string, error) {
	args := slices.Concat(command[1:], []string{os.Args[0], "-test.run=^" + t.Name() + "$", "-test.timeout=1m"})
	cmd := exec.CommandContext(t.Context(), command[0], args...)
	cmd.Env = append(cmd.Environ(), launcherVariable+"="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func srun(t *testing.T, n int) (string, error) {
	if os.Getenv("WEFTTEST_SLURM") == "" {
		t.Skip("the test needs the Slurm of build/slurm/run")
	}
	return again(t, "srun", "--mpi=pmi2", "--overcommit", "-n", fmt.Sprint(n))
}

func TestLibrary(t *testing.T) {
	if !isTask() {
		out, err := srun(t, 4)
		require.NoError(t, err, out)
		assert.Equal(t, 4, strings.Count(out, "PASS"), out)
		return
	}
	s, err := bootstrap.OpenLibrary(t.Context())
	require.NoError(t, err)
	assert.Equal(t, os.Getenv("SLURM_PROCID"), fmt.Sprint(s.Identity().Rank))
	exercise(t, s, "pmi2", 4)
	assert.ErrorContains(t, s.Barrier(t.Context()), "has ended")
}

// Rank 1 stays away from a barrier until rank 0 has given up on it.
func TestLibraryHonoursContext(t *testing.T) {
	if !isTask() {
		out, err := srun(t, 2)
		require.NoError(t, err, out)
		assert.Equal(t, 2, strings.Count(out, "PASS"), out)
		return
	}
	s, err := bootstrap.OpenLibrary(t.Context())
	require.NoError(t, err)
	gaveUp := filepath.Join(os.Getenv(launcherVariable), "gave-up")
	if s.Identity().Rank == 0 {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, s.Barrier(ctx), context.DeadlineExceeded)
		require.NoError(t, os.WriteFile(gaveUp, nil, 0o600))
	} else {
		require.Eventually(t, func() bool { _, err := os.Stat(gaveUp); return err == nil }, time.Minute, 10*time.Millisecond)
		require.NoError(t, s.Barrier(t.Context()))
	}
	require.NoError(t, s.Barrier(t.Context()))
	require.NoError(t, s.Close(t.Context()))
}

func TestLibraryAbortEndsTheJob(t *testing.T) {
	if !isTask() {
		out, err := srun(t, 2)
		require.Error(t, err, out)
		assert.Contains(t, out, "aborting")
		assert.NotRegexp(t, "survived|timed out", out)
		return
	}
	s, err := bootstrap.OpenLibrary(t.Context())
	require.NoError(t, err)
	if s.Identity().Rank == 0 {
		fmt.Println("aborting")
		s.Abort(3)
	}
	fmt.Println("survived", s.Barrier(t.Context()))
}

// With aprun's variable and no aprun, the library is asked and finds no job.
func TestLibraryIsChosenUnderAprun(t *testing.T) {
	if isTask() {
		_, err := bootstrap.Open(t.Context())
		require.ErrorContains(t, err, "PMI2_")
		return
	}
	for _, variable := range []string{"ALPS_APP_PE=0", "PALS_RANKID=0"} {
		out, err := again(t, "env", variable)
		require.NoError(t, err, out)
	}
}

// Hydra, for one, can itself be started by aprun.
func TestLibraryYieldsToADescriptor(t *testing.T) {
	if !isTask() {
		out, err := srun(t, 2)
		require.NoError(t, err, out)
		return
	}
	t.Setenv("ALPS_APP_PE", "0")
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	exercise(t, s, "pmi", 2)
}

// crayPMI builds the stand-in for Cray's library, and returns the variable that
// loads it.
func crayPMI(t *testing.T) string {
	library := filepath.Join(t.TempDir(), "craypmi.so")
	out, err := exec.Command(proctest.Need(t, "cc"), "-shared", "-fPIC", "-o", library, "testdata/craypmi.c").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return "LD_PRELOAD=" + library
}

func TestLibraryMappingOfAnyLength(t *testing.T) {
	if isTask() {
		printIdentity(t)
		return
	}
	preload, file := crayPMI(t), filepath.Join(t.TempDir(), "mapping")
	whole, size := unevenMapping(10_000)
	for mapping, localSize := range map[string]int{whole: 64, whole[:1023]: 0, "": 0} {
		require.NoError(t, os.WriteFile(file, []byte(mapping), 0o600))
		out, err := again(t, "env", preload, "ALPS_APP_PE=0", fmt.Sprint("WEFTTEST_PMI_SIZE=", size), "WEFTTEST_PMI_MAPPING="+file)
		require.NoError(t, err, out)
		assert.Contains(t, out, fmt.Sprintf("local size %d.", localSize))
	}
}

func TestLibraryIsChosenOnlyInAStep(t *testing.T) {
	if isTask() {
		printIdentity(t)
		return
	}
	const (
		batch = "SLURM_JOB_ID=7 SLURM_PROCID=0 ALPS_APP_PE=0 "
		one   = batch + "SLURM_STEP_NUM_TASKS=1 "
		four  = batch + "SLURM_STEP_NUM_TASKS=4 "
	)
	preload := crayPMI(t)
	for env, launcher := range map[string]string{
		batch:                            "",
		one + "SLURM_STEP_ID=4294967290": "", // salloc's shell
		batch + "ALPS_APP_DEPTH=1":       "pmi2",
		four:                             "pmi2",
		four + "WEFT_RANK=0 WEFT_SIZE=1": "",
		// These need the library only for uGNI's credentials.
		one:                               "pmi2",
		four + "WEFT_ADDR=127.0.0.1:7400": "pmi2",
		one + "PMI_GNI_COOKIE=1":          "",
		one + "WEFT_FABRIC=tcp":           "",
	} {
		if !bootstrap.HasUGNI() && env == one {
			launcher = ""
		} else if !bootstrap.HasUGNI() && strings.Contains(env, "WEFT_ADDR") {
			continue // it would wait there for the other ranks
		}
		command := []string{"env", "-u", "PMI_GNI_COOKIE", "-u", "WEFT_FABRIC", preload, "WEFTTEST_PMI_SIZE=4"}
		out, err := again(t, append(command, strings.Fields(env)...)...)
		assert.NoError(t, err, env)
		assert.Contains(t, out, fmt.Sprintf("launcher %q", launcher), env)
	}
}
