package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// python returns a function that runs Debian's Python, which must have NumPy.
func python(t *testing.T) func(args ...string) {
	path := proctest.Need(t, "/usr/bin/python3")
	proctest.Need(t, "/usr/bin/f2py3") // which stands for python3-numpy, the package that has it
	return func(args ...string) {
		t.Helper()
		out, err := exec.Command(path, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

func TestAgreesWithNumPy(t *testing.T) {
	run, start := python(t), filepath.Join(t.TempDir(), "start.npy")
	run("-c", "import sys, numpy; numpy.save(sys.argv[1], numpy.random.default_rng(1).uniform(-1, 1, (9, 14, 10)))", start)
	written, err := os.ReadFile(start)
	require.NoError(t, err)
	_, copied := checkpointOf(t, 5, "-from", start, "-steps", "0")
	require.Equal(t, written, copied)

	end, _ := checkpointOf(t, 12, "-from", start, "-steps", "5")
	run(filepath.Join("testdata", "reference.py"), start, end, "5")
}

func TestOtherFilesFromNumPy(t *testing.T) {
	dir := t.TempDir()
	python(t)("-c", `
import os, sys, numpy as np
os.chdir(sys.argv[1])
a = np.zeros((2, 3, 4))
for name, array in dict(single=a.astype('f4'), swapped=a.astype('>f8'), records=a.astype('f8,f8'),
                        fortran=a.T, flat=a.ravel(), empty=a[:0], nan=a + np.nan).items():
    np.save(name, array)
np.savez('archive', a)
for major in 2, 3:
    with open(f'version{major}.npy', 'wb') as f:
        np.lib.format.write_array(f, a, version=(major, 0))
`, dir)
	for name, want := range map[string]string{
		"single.npy":  `of type "<f4"`,
		"swapped.npy": `of type ">f8"`,
		"records.npy": "the cells are records",
		"fortran.npy": "Fortran order; save numpy.ascontiguousarray",
		"flat.npy":    "want 3 dimensions, not 1",
		"empty.npy":   `not "0"`,
		"nan.npy":     "not finite",
		"archive.npz": "not a NumPy .npy file",
	} {
		output := filepath.Join(dir, "output.npy")
		_, err := alloy(t, 2, "-from", filepath.Join(dir, name), "-steps", "1", "-o", output)
		require.ErrorContains(t, err, want, name)
		require.NoFileExists(t, output)
	}
	for _, name := range []string{"version2.npy", "version3.npy"} {
		_, got := checkpointOf(t, 2, "-from", filepath.Join(dir, name), "-steps", "0")
		require.Equal(t, append(npyHeader(shape{2, 3, 4}), make([]byte, 24*cellBytes)...), got)
	}
}
