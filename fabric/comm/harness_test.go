package comm_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// hangTime is when a job in this process counts as hung.
const hangTime = 2 * time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A body is what each rank of a test runs. A failed require ends the whole job.
// It must be called on the body's own goroutine; others use assert.
//
// Settings made with t.Setenv before the job starts reach every rank.
type body = func(t testing.TB, ctx context.Context, world *comm.Team)

// everywhere runs a job of n ranks in this process and as n processes, on each
// fabric.
func everywhere(t *testing.T, n int, b body, opts ...comm.Option) {
	t.Helper()
	inProcess(t, n, b, opts...)
	acrossProcesses(t, n, b, opts...)
}

// inProcess runs a job under Local on each fabric.
func inProcess(t *testing.T, n int, b body, opts ...comm.Option) {
	t.Helper()
	for _, name := range fabrics() {
		t.Run("local-"+name, func(t *testing.T) { runLocal(t, name, n, b, opts...) })
	}
}

// acrossProcesses runs a job of real processes on each fabric that can. Each
// rank runs the calling test again, up to this call.
func acrossProcesses(t *testing.T, n int, b body, opts ...comm.Option) {
	t.Helper()
	for _, name := range processFabrics() {
		t.Run("processes-"+name, func(t *testing.T) { runProcesses(t, name, n, b, opts...) })
	}
}

var fabrics, processFabrics = proctest.Fabrics, proctest.ProcessFabrics

// eachFabric runs f as a subtest for each of names, for a test that starts its
// jobs itself.
func eachFabric(t *testing.T, names []string, f func(t *testing.T, fabric string)) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) { f(t, name) })
	}
}

// runLocal runs one job under Local, which must succeed.
func runLocal(t *testing.T, fabric string, n int, b body, opts ...comm.Option) {
	t.Helper()
	err := tryLocal(t, fabric, n, func(ctx context.Context, world *comm.Team) error {
		b(rankT{t, world.Rank()}, ctx, world)
		return nil
	}, opts...)
	if !t.Failed() {
		require.NoError(t, err)
	}
}

// tryLocal is Local under a watchdog.
func tryLocal(t *testing.T, fabric string, n int, b comm.Body, opts ...comm.Option) error {
	defer watch(t)()
	return comm.Local(t.Context(), n, b, append([]comm.Option{comm.WithFabric(fabric)}, opts...)...)
}

// watch prints every goroutine and exits, unless it is stopped in time.
func watch(t *testing.T) (stop func() bool) {
	return time.AfterFunc(hangTime, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s has hung for %v", t.Name(), hangTime))
	}).Stop
}

// runProcesses runs one job of real processes, which must succeed. A test or
// subtest can call it once.
func runProcesses(t *testing.T, fabric string, n int, b body, opts ...comm.Option) {
	t.Helper()
	needFabric(t, fabric)
	if !proctest.IsRank() {
		proctest.Run(t, n)
		return
	}
	job := joinJob(t, fabric, opts...)
	b(t, t.Context(), job.World())
	require.NoError(t, job.Close(t.Context()))
}

// needFabric skips a test of one fabric in a run of others, whose ranks may be on several hosts.
func needFabric(t *testing.T, fabric string) {
	if os.Getenv("WEFTTEST_FABRICS") != "" && !slices.Contains(fabrics(), fabric) {
		t.Skip("WEFTTEST_FABRICS does not name", fabric)
	}
}

// joinJob is Init for a process that proctest has started.
func joinJob(t *testing.T, fabric string, opts ...comm.Option) *comm.Job {
	t.Helper()
	job, err := comm.Init(t.Context(), append([]comm.Option{comm.WithFabric(fabric)}, opts...)...)
	require.NoError(t, err)
	return job
}

// scaled returns n, or a tenth of it under -race or -short.
func scaled(n int) int {
	if raceEnabled || testing.Short() {
		return max(n/10, 1)
	}
	return n
}

// A rankT is the test as a rank under Local sees it. It stops by Goexit, which
// makes Local cancel the other ranks.
type rankT struct {
	testing.TB
	rank int
}

func (t rankT) Errorf(format string, args ...any) {
	t.Helper()
	t.TB.Errorf("rank %d: %s", t.rank, fmt.Sprintf(format, args...))
}

func (t rankT) FailNow() {
	t.Fail()
	runtime.Goexit()
}

func (t rankT) Fatal(args ...any) {
	t.Helper()
	t.Fatalf("%s", fmt.Sprintln(args...))
}

func (t rankT) Fatalf(format string, args ...any) {
	t.Helper()
	t.Errorf(format, args...)
	t.FailNow()
}
