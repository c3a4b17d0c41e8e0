package comm_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

func TestRanksFormARing(t *testing.T) {
	everywhere(t, 3, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.Equal(t, 3, world.Size())
		require.Same(t, world, world.Job().World())
		require.True(t, strings.HasSuffix(t.Name(), "-"+world.Job().FabricName()))
		next, previous := (world.Rank()+1)%3, (world.Rank()+2)%3
		got := []int{-1}
		_, err := comm.Sendrecv(ctx, world, []int{world.Rank()}, next, 0, got, previous, 0)
		require.NoError(t, err)
		require.Equal(t, previous, got[0])
	})
}

func TestInitWithNoLauncher(t *testing.T) {
	eachFabric(t, fabrics(), func(t *testing.T, fabric string) {
		ctx, cancel := context.WithCancel(t.Context())
		job, err := comm.Init(ctx, comm.WithFabric(fabric))
		require.NoError(t, err)
		cancel() // it bounds Init alone

		ctx, world := t.Context(), job.World()
		require.Equal(t, [2]int{0, 1}, [2]int{world.Rank(), world.Size()})
		require.Equal(t, fabric, job.FabricName())
		got := []int{0}
		_, err = comm.Sendrecv(ctx, world, []int{4}, 0, 0, got, 0, 0)
		require.NoError(t, err)
		require.Equal(t, 4, got[0])
		require.NoError(t, job.Close(ctx))
	})
}

func TestInitRefusesAnEndedContext(t *testing.T) {
	job, err := comm.Init(endedContext(t.Context()))
	require.ErrorIs(t, err, context.Canceled)
	require.Nil(t, job)
}

func TestInitUnderALauncherItCannotSpeakTo(t *testing.T) {
	t.Setenv("SLURM_STEP_NUM_TASKS", "4")
	_, err := comm.Init(t.Context())
	require.ErrorContains(t, err, "--mpi=pmi2")
}

func TestARankJoinsOnce(t *testing.T) {
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		_, err := comm.Init(ctx)
		require.ErrorContains(t, err, "already joined")
		require.NoError(t, comm.Barrier(ctx, world))
	})
}

func TestLoopbackCannotJoinProcesses(t *testing.T) {
	if !proctest.IsRank() {
		r := proctest.Try(t, 2, proctest.Options{})
		require.Equal(t, 1, r.Status, r)
		require.Contains(t, r.Stderr, "loopback cannot reach")
		return
	}
	comm.Main(func(context.Context, *comm.Team) error { return nil }, comm.WithFabric("loopback"))
}

// With one processor, whatever waits without yielding hangs.
func TestOneProcessor(t *testing.T) {
	t.Setenv("GOMAXPROCS", "1")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, test := range map[string]func(*testing.T){
		"polling":     TestPollingAloneSeesAMessage,
		"goroutines":  TestManyGoroutinesConverse,
		"computing":   TestTransfersMoveWhileARankComputes,
		"truncation":  TestTruncation,
		"interrupted": TestInterruptedSendIsNotMadeOrIsInFlight,
		"self":        TestSendToSelf,
		"close":       TestCloseFailsWhatIsUnmatched,
		"failure":     TestLocalReportsAFailedBody,
		"death":       TestDeathFailsWhatNeedsTheRank,
	} {
		t.Run(name, test)
	}
}
