package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/proctest"
)

// The test is a launcher that binds a rank, within its wrapper script, to one core.
func TestABoundRankIsNotOversubscribed(t *testing.T) {
	const variable = "WEFTTEST_CORES"
	var cores int
	if _, err := fmt.Sscan(os.Getenv(variable), &cores); err == nil {
		assert.False(t, host.Oversubscribed(cores))
		assert.True(t, host.Oversubscribed(cores+1))
		return
	}

	var allowed unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	cmd := exec.Command(proctest.Need(t, "taskset"), "-c", fmt.Sprint(host.NthCore(&allowed, 0)),
		"sh", "-c", `"$@"; exit`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Environ(), fmt.Sprint(variable, "=", allowed.Count()), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestNthCoreCountsRoundTheSet(t *testing.T) {
	var set unix.CPUSet
	for _, core := range []int{0, 3, 70} {
		set.Set(core)
	}
	for n, want := range []int{0, 3, 70, 0, 3} {
		assert.Equal(t, want, host.NthCore(&set, n))
	}
}

func TestMovingLeavesAThreadUnbound(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &before))
	for _, move := range []func(){host.Move, func() { host.ReturnTo(host.NthAllowedCore(5)) }, func() { core := host.Core(); host.Move(); host.ReturnTo(core) }} {
		assert.Zero(t, testing.AllocsPerRun(10, move))
		require.NoError(t, unix.SchedGetaffinity(0, &after))
		assert.Equal(t, before, after)
	}
}

func TestNoCoreIsSpareWhileEachHasTwoThreads(t *testing.T) {
	threads := 2 * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads + 1))
	var (
		started, ended sync.WaitGroup
		stop           atomic.Bool
	)
	started.Add(threads)
	for range threads {
		ended.Go(func() {
			for started.Done(); !stop.Load(); {
				host.Yield()
			}
		})
	}
	started.Wait()
	require.Eventually(t, func() bool { return !host.CoreToSpare() }, time.Minute, time.Millisecond)
	stop.Store(true)
	ended.Wait()
}
