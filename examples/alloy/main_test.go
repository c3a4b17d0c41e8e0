package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
)

// uneven is a size that no number of ranks in these tests divides.
const uneven = "13x11x7"

// alloy runs the program under Local.
func alloy(t *testing.T, ranks int, args ...string) (string, error) {
	return exampletest.Local(t, ranks, func(ctx context.Context, world *comm.Team, out io.Writer) error {
		return run(ctx, world, args, out)
	})
}

// checkpointOf runs the program, and returns its last checkpoint's path and contents.
func checkpointOf(t *testing.T, ranks int, args ...string) (path string, contents []byte) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "a field.npy")
	_, err := alloy(t, ranks, append(args, "-o", path)...)
	require.NoError(t, err)
	require.NoFileExists(t, path+partialSuffix)
	contents, err = os.ReadFile(path)
	require.NoError(t, err)
	return path, contents
}

// printDigest is a program that runs the solver, and prints a digest of its last checkpoint.
func printDigest(t *testing.T, args ...string) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error {
		path := filepath.Join(t.TempDir(), "field.npy") // rank 0's is used
		if err := run(ctx, world, append([]string{"-o", path}, args...), io.Discard); err != nil || world.Rank() != 0 {
			return err
		}
		contents, err := os.ReadFile(path)
		fmt.Fprintf(out, "%x", sha256.Sum256(contents))
		return err
	}
}

func TestSameBitsAsASerialRun(t *testing.T) {
	for _, ranks := range []int{1, 5, 8, 12} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			args := []string{"-size", uneven, "-steps", "6", "-every", "4"}
			exampletest.Everywhere(t, ranks, printDigest(t, args...), func(digest string) {
				_, serial := checkpointOf(t, 1, args...)
				require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(serial)), digest)
			})
		})
	}
}

func TestSameBitsAcrossRestarts(t *testing.T) {
	for _, size := range []string{uneven, "3x1x2", "1x4x1"} { // in the last two, some ranks have no cells
		_, want := checkpointOf(t, 1, "-size", size, "-steps", "8")
		path, got := checkpointOf(t, 5, "-size", size, "-steps", "2")
		for _, ranks := range []int{12, 1, 8} {
			path, got = checkpointOf(t, ranks, "-from", path, "-steps", "2")
		}
		require.Equal(t, want, got, size)
	}
}

func TestTheMixtureSeparates(t *testing.T) {
	out, err := alloy(t, 2, "-size", "16X12x10", "-steps", "150", "-every", "100", "-o", filepath.Join(t.TempDir(), "f.npy"))
	require.NoError(t, err)
	require.Regexp(t, `^16x12x10 cells\nstep 100 of 150: .*\nstep 150 of 150: concentrations from -(0\.[89]|1\.0)\d+ to (0\.[89]|1\.0)\d+, saved in `, out)
}

func TestAFailedCheckpointLeavesTheLastWhole(t *testing.T) {
	path, want := checkpointOf(t, 1, "-size", uneven, "-steps", "1")
	err := comm.Local(t.Context(), 3, func(ctx context.Context, world *comm.Team) error {
		s, err := newSolver(world, shape{13, 11, 7})
		if err != nil {
			return err
		}
		if world.Rank() < 2 {
			return s.checkpoint(ctx, path)
		}
		// This rank stops when the others have begun to write.
		if err := s.cToPencils.forward(ctx); err != nil {
			return err
		}
		if err := comm.Barrier(ctx, world); err != nil {
			return err
		}
		return io.ErrShortWrite
	})
	require.ErrorIs(t, err, io.ErrShortWrite)
	require.FileExists(t, path+partialSuffix)
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, got)

	_, err = alloy(t, 2, "-from", path, "-o", path, "-steps", "1")
	require.NoError(t, err)
	require.NoFileExists(t, path+partialSuffix)
}

func TestBadArguments(t *testing.T) {
	dir := t.TempDir()
	path, _ := checkpointOf(t, 1, "-size", "2x3x4", "-steps", "0")
	require.NoError(t, os.Link(path, path+partialSuffix)) // one may have its full length, and yet lack cells
	for want, args := range map[string][]string{
		"want 3 dimensions, not 1":        {"-size", "32"},
		`cells along a side, not "0"`:     {"-size", "4x0x4"},
		"-steps -1":                       {"-steps", "-1"},
		"-every 0":                        {"-every", "0"},
		`unexpected argument "field.npy"`: {"field.npy"},
		"-from: open":                     {"-from", filepath.Join(dir, "absent.npy")},
		"was never finished":              {"-from", path + partialSuffix, "-o", path},
		"has 2x3x4 cells":                 {"-from", path, "-size", "4x3x2"},
		"-o: open":                        {"-o", filepath.Join(dir, "absent", "field.npy")},
		"is not a regular file":           {"-o", dir},
	} {
		_, err := alloy(t, 2, args...)
		require.ErrorContains(t, err, want)
	}
	out, err := alloy(t, 2, "-h")
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(out, "Usage of alloy"))
}

func TestDamagedCheckpoints(t *testing.T) {
	path, whole := checkpointOf(t, 1, "-size", "2x3x4", "-steps", "0")
	refused := func(contents, want string) {
		t.Helper()
		require.NoError(t, os.WriteFile(path, []byte(contents), 0o666))
		_, _, err := inspectCheckpoint(path)
		require.ErrorContains(t, err, path+": "+want)
	}
	for length := range whole {
		refused(string(whole[:length]), "truncated")
	}
	refused(string(whole)+"\n", "it has 1 bytes after its 2x3x4 cells")
	refused("x,y,z\n", "not a NumPy .npy file")
	refused(npyMagic+"\x04\x00", "version 4")
	refused(npyMagic+"\x02\x00\xff\xff\xff\xff", "not a NumPy .npy file: its header claims 4294967295 bytes")
	refused(strings.Replace(string(whole), "shape", "sizes", 1), "not a NumPy .npy file: its header lacks")

	_, err := alloy(t, 3, "-from", path)
	require.ErrorContains(t, err, "-from: "+path+": not a NumPy .npy file")
}
