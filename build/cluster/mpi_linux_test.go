package cluster_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// buildWithMPI builds the programs that link an MPI library, with the tags of the fabrics under
// test, and returns their directory.
func buildWithMPI(t *testing.T, mpicc string) string {
	dir := t.TempDir()
	tags := strings.Join(append(proctest.ProcessFabrics(), "mpi"), ",")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", dir, "../../examples/withmpi", "./testdata/rivals")
	cmd.Env = append(cmd.Environ(), "CC="+proctest.Need(t, mpicc), "CGO_ENABLED=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}

// testBesideMPI is for a launcher that starts 5 ranks on h.
func testBesideMPI(t *testing.T, h *host, mpicc string, mpiexec ...string) {
	if testing.Short() {
		t.Skip("it compiles with the MPI library's own compiler")
	}
	dir := buildWithMPI(t, mpicc)
	for _, fabric := range proctest.ProcessFabrics() {
		output := h.launching([]string{"WEFT_FABRIC=" + fabric, "WEFT_SHM=0"}, mpiexec...)(filepath.Join(dir, "withmpi"))
		for _, want := range []string{"world of 5 on %s: 10", "half of 3 on %s: 6", "half of 2 on %s: 4"} {
			assert.Contains(t, output, fmt.Sprintf(want, fabric))
		}
		assert.NotContains(t, output, "WithAllgather")
	}

	p := h.start(nil, slices.Concat(mpiexec, []string{filepath.Join(dir, "rivals")})...)
	p.finish() // under mpirun it is an error, since the program cannot speak PMIx
	assert.Contains(t, p.String(), "pass comm.WithAllgather to Init")
}

func TestBesideMPICH(t *testing.T) {
	testBesideMPI(t, newCluster(t, 1)[0], "mpicc.mpich", proctest.Need(t, "mpiexec.hydra"), "-n", "5")
}

func TestBesideOpenMPI(t *testing.T) {
	testBesideMPI(t, newCluster(t, 1)[0], "mpicc.openmpi", proctest.Need(t, "mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "-n", "5")
}

// The fabric is the program's default, which is a vendor's if WEFTTEST_FABRICS names one.
func TestBesideMPIOnThreeHosts(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles with the MPI library's own compiler")
	}
	hosts, program := newCluster(t, 3), filepath.Join(buildWithMPI(t, "mpicc.openmpi"), "withmpi")
	launch := hosts[0].launching(nil, proctest.Need(t, "mpirun.openmpi"), "--allow-run-as-root", "--bind-to", "none",
		"--mca", "plm_rsh_agent", remoteShell(t, hosts), "--mca", "oob_tcp_if_include", "eth0", "--mca", "btl_tcp_if_include", "eth0",
		"--mca", "btl", "tcp,self", "--mca", "mpi_yield_when_idle", "1", "--host", "node0:2,node1:2,node2:1", "-n", "5")
	assert.Regexp(t, `world of 5 on \w+: 10`, launch(program))
}
