package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// A launcher runs a job that must succeed, and returns its output.
type launcher func(args ...string) string

// launching returns the launcher that is a command line.
func (h *host) launching(env []string, command ...string) launcher {
	return func(args ...string) string { return h.start(env, slices.Concat(command, args)...).succeed() }
}

var (
	heatFlags = []string{"-size", "64", "-steps", "200"}
	checksum  = regexp.MustCompile(`(?m)checksum.*$`)
)

// testConformance runs weft check as a job of n.
func testConformance(t *testing.T, launch launcher, weft string, n int) {
	assert.Regexp(t, fmt.Sprintf(`(?m)^PASS .* on fabric fallback in a job of %d$`, n), launch(weft, "check"))
}

// testHeat checks that a job of n computes what a lone process on h does.
func testHeat(t *testing.T, h *host, launch launcher, heat string, n int) {
	args := slices.Concat([]string{heat}, heatFlags, []string{"-o", filepath.Join(t.TempDir(), "heat.png")})
	want := checksum.FindString(h.run(args...))
	require.NotEmpty(t, want)
	got := launch(args...)
	assert.Equal(t, []string{want}, checksum.FindAllString(got, -1), got)
	assert.Contains(t, got, fmt.Sprintf("ranks: %d;", n))
}

// assertPairs checks the report of a job with two ranks on each host.
func assertPairs(t *testing.T, output string, n int) {
	t.Helper()
	for rank := range n {
		assert.Contains(t, output, fmt.Sprintf("rank %d is with [%d %d] and used shm and tcp.", rank, rank&^1, rank|1))
	}
}

// testThreeHosts is for a launcher that puts two ranks on each.
func testThreeHosts(t *testing.T, h *host, launch launcher) {
	output := launch(rank(t, "exchange", "cancel", "window")...)
	assertPairs(t, output, 6)
	windows := regexp.MustCompile(`had its window in inode \d+\.`).FindAllString(output, -1)
	assert.Len(t, windows, 6, output)
	for _, window := range windows {
		assert.Equal(t, 2, strings.Count(output, window), "a host's two ranks share one mapping: %s", output)
	}
	testHeat(t, h, launch, static(t, "heat"), 6)
	testConformance(t, launch, static(t, "weft"), 6)
}

func TestTCPStoreOnThreeHosts(t *testing.T) {
	hosts := newCluster(t, 3)
	testThreeHosts(t, hosts[0], func(args ...string) string { return meet(twice(hosts), nil, args...).succeed() })
}

func script(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "script")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text), 0o755))
	return path
}

// remoteShell returns a program that does for hosts what rsh does for machines.
func remoteShell(t *testing.T, hosts []*host) string {
	rsh := "host=$1; shift\n"
	for _, h := range hosts {
		rsh += fmt.Sprintf("[ $host = %s ] && exec %s sh -c \"$*\"\n", h.name, strings.Join(h.command(), " "))
	}
	return script(t, rsh)
}

func TestHydraOnThreeHosts(t *testing.T) {
	hydra, hosts := proctest.Need(t, "mpiexec.hydra"), newCluster(t, 3)
	testThreeHosts(t, hosts[0], hosts[0].launching(nil, hydra, "-launcher", "rsh", "-launcher-exec", remoteShell(t, hosts),
		"-iface", "eth0", "-hosts", "node0:2,node1:2,node2:2", "-n", "6"))
}

func TestHydraOnOneHost(t *testing.T) {
	hydra, h := proctest.Need(t, "mpiexec.hydra"), newHost(t, "node0")
	launch := h.launching(nil, hydra, "-n", "2")
	testHeat(t, h, launch, static(t, "heat"), 2)
	testConformance(t, launch, static(t, "weft"), 2)
}

// The launcher counts one node, and each rank then enters a container.
func TestContainersOfOneNodeAreHosts(t *testing.T) {
	hosts := newCluster(t, 2)
	enter := script(t, fmt.Sprintf("[ $PMI_RANK -lt 2 ] && exec %s \"$@\"\nexec %s \"$@\"\n",
		strings.Join(hosts[0].command(), " "), strings.Join(hosts[1].command(), " ")))
	launch := hosts[0].launching(nil, static(t, "weft"), "run", "-n", "4", enter)
	assertPairs(t, launch(rank(t, "exchange", "window")...), 4)
}

func TestOpenMPI(t *testing.T) {
	h := newCluster(t, 1)[0]
	mpirun := []string{proctest.Need(t, "mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "-n", "2"}
	launch := h.launching(nil, mpirun...)
	testHeat(t, h, launch, withPMIx(t, "heat"), 2)
	testConformance(t, launch, withPMIx(t, "weft"), 2)

	p := h.start(nil, append(mpirun, static(t, "heat"))...)
	assert.NotZero(t, p.finish())
	assert.Contains(t, p.String(), "build with -tags pmix")

	testHeat(t, h, h.launching(meeting, mpirun...), static(t, "heat"), 2)

	bound := h.launching(meeting, append(mpirun, "--bind-to", "hwthread:overload-allowed")...)
	assert.Contains(t, bound(rank(t, "crowd")...), fmt.Sprint("cores: 1; crowded: ", runtime.NumCPU() < 2))
}

// Each host has a PMIx server of its own.
func TestOpenMPIOnThreeHosts(t *testing.T) {
	mpirun, hosts := proctest.Need(t, "mpirun.openmpi"), newCluster(t, 3)
	launch := hosts[0].launching(nil, mpirun, "--allow-run-as-root", "--bind-to", "none",
		"--mca", "plm_rsh_agent", remoteShell(t, hosts), "--mca", "oob_tcp_if_include", "eth0",
		"--host", "node0:2,node1:2,node2:2", "-n", "6")
	testHeat(t, hosts[0], launch, withPMIx(t, "heat"), 6)
}

func TestSlurm(t *testing.T) {
	proctest.Need(t, "slurmd")
	proctest.Need(t, "munged")
	h := newHost(t, "node0")
	h.run("hostname", "localhost") // Slurm's daemons listen at what the host's name resolves to
	run, err := filepath.Abs("../slurm/run")
	require.NoError(t, err)
	// Building comes first, since Slurm too has only so long to live.
	weft, heat := static(t, "weft"), static(t, "heat")
	pmixWeft, pmixHeat := withPMIx(t, "weft"), withPMIx(t, "heat")
	slurm := h.start(nil, run, "sh", "-c", `echo "SLURM_CONF=$SLURM_CONF is up"; cat`)
	slurm.await(" is up")
	defer slurm.succeed()
	env := strings.Fields(slurm.String())[:1]
	srun := func(env []string, flags ...string) launcher {
		return h.launching(env, append([]string{"srun", "--overcommit", "-n", "2"}, flags...)...)
	}

	testHeat(t, h, srun(env, "--mpi=pmi2"), heat, 2)
	testConformance(t, srun(env, "--mpi=pmi2"), weft, 2)
	testHeat(t, h, srun(env, "--mpi=pmix"), pmixHeat, 2)
	testConformance(t, srun(env, "--mpi=pmix"), pmixWeft, 2)
	testHeat(t, h, srun(slices.Concat(env, meeting)), heat, 2)
	testSurvivorsUnderSlurm(t, h, env)

	for flag, advice := range map[string]string{"--mpi=none": "add --mpi=pmi2", "--mpi=pmix": "--mpi=pmi2"} {
		p := h.start(env, "srun", "--overcommit", "-n", "2", flag, heat)
		assert.NotZero(t, p.finish())
		assert.Contains(t, p.String(), advice)
	}

	out := filepath.Join(t.TempDir(), "out")
	batch := script(t, fmt.Sprintf("%[1]s info\nenv WEFT_ADDR=node0:7400 %[1]s info\nsrun --mpi=pmi2 --overcommit %[1]s info\n", weft))
	h.start(env, "sbatch", "--wait", "--overcommit", "-n", "2", "--output", out, batch).succeed()
	text, err := os.ReadFile(out)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(string(text), "would be a job of one"), "%s", text)
	assert.Contains(t, string(text), "pmi, with a job of 2")
}

func TestTheManualsScriptForSSH(t *testing.T) {
	proctest.Need(t, "openssl")
	page, err := os.ReadFile("../../docs/running.md")
	require.NoError(t, err)
	start := script(t, regexp.MustCompile("(?s)# Usage: start[^`]*").FindString(string(page)))
	hosts, bin := newCluster(t, 3), t.TempDir()
	require.NoError(t, os.Symlink(remoteShell(t, hosts), filepath.Join(bin, "ssh")))
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH")}

	program := script(t, "exec "+strings.Join(rank(t, "exchange"), " "))
	assertPairs(t, hosts[0].launching(env, start, program)("node0", "node0", "node1", "node1", "node2", "node2"), 6)
	program = script(t, "exec "+strings.Join(rank(t, "abort"), " "))
	assert.Equal(t, 7, hosts[0].start(env, start, program, "node0", "node1").finish())
}
