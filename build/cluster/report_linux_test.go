package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/trace/tracetest"
)

// deadlock has one rank of each of three hosts wait for the next, and the others for them.
func deadlock(ctx context.Context, job *comm.Job) error {
	world := job.World()
	fmt.Printf("rank %d is stuck as pid %d.\n", world.Rank(), os.Getpid())
	if world.Rank()%2 == 0 {
		return comm.Barrier(ctx, world)
	}
	_, err := comm.Recv(ctx, world, []byte{}, (world.Rank()+2)%world.Size(), 1)
	return err
}

const cycle = "cycle: rank 1 -> rank 3 -> rank 5 -> rank 1"

// clockGap is the least by which two hosts' clocks differ.
const clockGap = 24 * time.Hour

// skewClocks gives each host a time namespace, and returns a program that runs its arguments in
// that of its host.
func skewClocks(t *testing.T, hosts []*host) string {
	enter := ""
	for i, h := range hosts {
		if probe := h.start(nil, "unshare", "--time", "true"); probe.finish() != 0 {
			lacking(t, "time namespaces, of Linux 5.6", fmt.Errorf("%v", probe))
		}
		ahead := []int{2, 0, 5}[i] * int(clockGap.Seconds())
		keeper := h.start(nil, "unshare", "--time", fmt.Sprint("--monotonic=", ahead), "sh", "-c", "echo made; exec cat")
		keeper.await("made")
		enter += fmt.Sprintf("[ $(hostname) = %s ] && exec nsenter --time=/proc/%d/ns/time_for_children \"$@\"\n", h.name, keeper.cmd.Process.Pid)
	}
	return script(t, enter)
}

// A starter starts a job with two ranks on each of three hosts. It returns the processes whose
// output and status are the job's.
type starter func(env []string, args ...string) job

func (j job) String() (output string) {
	for _, p := range j {
		output += p.String()
	}
	return output
}

// testReport runs a job that exchanges messages and then deadlocks, until it times out.
func testReport(t *testing.T, hosts []*host, start starter) {
	weft, program := static(t, "weft"), append([]string{skewClocks(t, hosts)}, rank(t, "exchange", "window", "deadlock")...)
	dir := t.TempDir()
	var j job
	for _, limit := range []string{"4s", "40s"} { // on a busy machine, the first may come before the deadlock
		j = start([]string{"WEFT_TIMEOUT=" + limit, "WEFT_TRACE=" + dir}, program...)
		for _, p := range j {
			p.finish()
		}
		if strings.Count(j.String(), " is stuck ") == 6 && strings.Contains(j.String(), cycle) {
			break
		}
	}
	output := j.String()
	t.Log(output)
	for _, p := range j {
		assert.Equal(t, 124, p.finish())
	}
	assert.Equal(t, 1, strings.Count(output, "weft: the job timed out"))
	assert.Equal(t, 1, strings.Count(output, cycle))
	for rank, pid := range stuckPIDs(t, output) {
		assert.Regexp(t, fmt.Sprintf(`rank %d has waited .*\n +stack: cluster_test.deadlock at .*\n +process: pid %d on node%d\n`, rank, pid, rank/2), output)
	}

	for rank := 0; rank < 6; rank += 2 {
		require.Greater(t, (clockAtStart(t, dir, rank) - clockAtStart(t, dir, (rank+2)%6)).Abs(), clockGap)
	}
	file := filepath.Join(t.TempDir(), "merged.json")
	assert.Empty(t, hosts[0].run(weft, "trace", "-o", file, dir))
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	timeline := tracetest.Parse(t, data) // which requires that no arrow runs backwards
	assert.Len(t, timeline.Arrows, 6*5*2)
	for _, s := range timeline.Slices {
		require.Less(t, s.End, int64(clockGap/2), "rank %d's clock has not been corrected", s.Rank)
	}
	assert.Len(t, timeline.Named("put"), 6*6)
}

func stuckPIDs(t *testing.T, output string) (pids []int) {
	for rank := range 6 {
		_, rest, _ := strings.Cut(output, fmt.Sprintf("rank %d is stuck as pid ", rank))
		var pid int
		_, err := fmt.Sscanf(rest, "%d.", &pid)
		require.NoError(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func clockAtStart(t *testing.T, dir string, rank int) time.Duration {
	file, err := os.Open(filepath.Join(dir, fmt.Sprintf("trace.%d.jsonl", rank)))
	require.NoError(t, err)
	defer file.Close()
	var header trace.Header
	require.NoError(t, json.NewDecoder(file).Decode(&header))
	return time.Duration(header.Start)
}

// testQuit has a launcher pass SIGQUIT to every rank of a job that has deadlocked.
func testQuit(t *testing.T, start starter, quit func(launcher *process)) {
	launcher := start(nil, rank(t, "deadlock")...)[0]
	for rank := range 6 {
		launcher.await(fmt.Sprintf("rank %d is stuck", rank))
	}
	quit(launcher)
	launcher.await(cycle)

	// A second report would have come by the end of this one, which waits for a rank.
	pids := stuckPIDs(t, launcher.String())
	require.NoError(t, syscall.Kill(pids[0], syscall.SIGSTOP))
	defer func() { assert.NoError(t, syscall.Kill(pids[0], syscall.SIGCONT)) }()
	require.NoError(t, syscall.Kill(pids[4], syscall.SIGQUIT))
	launcher.await(fmt.Sprintf("rank 0 does not answer: it may be stopped\n      process: pid %d on node0", pids[0]))
	assert.Equal(t, 2, strings.Count(launcher.String(), "weft: the job goes on"), launcher)
}

func TestReportWithNoLauncher(t *testing.T) {
	t.Parallel()
	hosts := newCluster(t, 3)
	testReport(t, hosts, func(env []string, args ...string) job { return meet(twice(hosts), env, args...) })
}

func TestReportUnderHydra(t *testing.T) {
	t.Parallel()
	hydra, hosts := proctest.Need(t, "mpiexec.hydra"), newCluster(t, 3)
	command := []string{hydra, "-launcher", "rsh", "-launcher-exec", remoteShell(t, hosts), "-iface", "eth0", "-hosts", "node0:2,node1:2,node2:2", "-n", "6"}
	start := func(env []string, args ...string) job {
		return job{hosts[0].start(env, slices.Concat(command, args)...)}
	}
	testReport(t, hosts, start)
	testQuit(t, start, func(launcher *process) {
		for _, pid := range stuckPIDs(t, launcher.String()) {
			require.NoError(t, syscall.Kill(pid, syscall.SIGQUIT))
		}
	})
}

func TestReportUnderSlurm(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "slurmd")
	proctest.Need(t, "munged")
	hosts := newCluster(t, 3)
	static(t, "weft") // building comes first, since Slurm has only so long to live
	run, err := filepath.Abs("../slurm/run")
	require.NoError(t, err)
	nodes := "WEFTTEST_SLURM_NODES="
	for i, h := range hosts {
		nodes += fmt.Sprintf("%s,10.77.0.%d,%d ", h.name, i+1, h.pid)
	}
	slurm := hosts[0].start([]string{nodes}, run, "sh", "-c", `echo "SLURM_CONF=$SLURM_CONF is up"; cat`)
	slurm.await(" is up")
	defer slurm.succeed()
	conf := strings.Fields(slurm.String())[:1]

	srun := []string{"srun", "--mpi=pmi2", "--job-name=stuck", "--overcommit", "--nodes=3", "--ntasks-per-node=2", "-n", "6"}
	var launcher *process
	start := func(env []string, args ...string) job {
		launcher = hosts[0].start(slices.Concat(conf, env), slices.Concat(srun, args)...)
		return job{launcher}
	}
	scancel := func(flags ...string) {
		hosts[0].start(conf, append([]string{"scancel", "--name=stuck"}, flags...)...).succeed()
	}
	testReport(t, hosts, start)
	testQuit(t, start, func(*process) { scancel("--signal=QUIT") })
	scancel()
	launcher.finish()
}
