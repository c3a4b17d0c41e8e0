package comm_test

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/proctest"
)

// wrapRank has a rank start again behind a command, as a launcher would have started it.
// In the rank that the command starts, it returns.
func wrapRank(t *testing.T, command ...string) {
	const wrapped = "WEFTTEST_WRAPPED"
	if os.Getenv(wrapped) == "" {
		proctest.Exec(t, command, wrapped+"=1")
	}
}

// inCgroup runs the test as n ranks, in mount namespaces whose cgroup files a script has
// made. It reports whether this process is one of them.
func inCgroup(t *testing.T, n int, script string) bool {
	if proctest.IsRank() {
		wrapRank(t, "unshare", "--mount", "sh", "-ec", `mount -t tmpfs tmpfs /sys/fs/cgroup; (cd /sys/fs/cgroup; `+script+`); exec "$@"`, "sh")
		return true
	}
	if err := exec.CommandContext(t.Context(), proctest.Need(t, "unshare"), "--mount", "true").Run(); err != nil {
		require.NotEqual(t, "1", os.Getenv("WEFTTEST_REQUIRE"), "it needs root, to make a namespace: %v", err)
		t.Skip("it needs root, to make a namespace:", err)
	}
	proctest.Run(t, n)
	return false
}

// oneCPU makes the files of "docker run --cpus=1", in both versions.
const oneCPU = `mkdir cpu; echo 100000 100000 >cpu.max; echo 100000 | tee cpu/cpu.cfs_quota_us >cpu/cpu.cfs_period_us`

func TestRanksPastTheirCPUQuotaHardlySpin(t *testing.T) {
	needFabric(t, "shm")
	if !inCgroup(t, 2, oneCPU) {
		return
	}
	var polls atomic.Int64
	runProcesses(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const waits = 40
		require.NoError(t, comm.Barrier(ctx, world))
		before := polls.Load()
		for range waits {
			if world.Rank() == 0 {
				awaitCue(t, ctx, world, 1)
			} else {
				time.Sleep(2 * time.Millisecond)
				cue(t, ctx, world, 0)
			}
		}
		// No poll takes under 5 ns, and load on the machine can only lower this.
		require.Less(t, (polls.Load()-before)/waits, int64(5000))
	}, wrapFabric(func(f fabric.Fabric, _ fabric.Config) fabric.Fabric { return pollCounter{f, &polls} }))
}

func TestNineRanksToACoreGetNoSpareProcessor(t *testing.T) {
	needFabric(t, "shm")
	t.Setenv("GOMAXPROCS", "1")
	t.Setenv("WEFTRUN_GOMAXPROCS", "1")
	for ranks, processors := range map[int]int{8: 2, 9: 1} {
		t.Run(strconv.Itoa(ranks), func(t *testing.T) {
			if inCgroup(t, ranks, oneCPU) {
				runProcesses(t, "shm", ranks, func(t testing.TB, _ context.Context, _ *comm.Team) {
					require.Equal(t, processors, runtime.GOMAXPROCS(0))
				})
			}
		})
	}
}

func TestARankThatItsLauncherBindsGetsASpareProcessor(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Need(t, "taskset")
		proctest.Run(t, 1)
		return
	}
	var allowed unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	// Unlike "weft run", the launchers that bind leave GOMAXPROCS unset.
	wrapRank(t, "env", "GOMAXPROCS=", "WEFTRUN_GOMAXPROCS=", "taskset", "-c", strconv.Itoa(host.NthCore(&allowed, 0)))

	require.Equal(t, 1, runtime.GOMAXPROCS(0))
	runProcesses(t, processFabrics()[0], 1, func(t testing.TB, _ context.Context, _ *comm.Team) {
		require.Equal(t, 2, runtime.GOMAXPROCS(0))
	})
}
