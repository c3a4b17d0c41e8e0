package comm_test

import (
	"context"
	"math"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestAWindowIsOneMappingARank(t *testing.T) {
	needFabric(t, "shm")
	runProcesses(t, "shm", 6, func(t testing.TB, ctx context.Context, world *comm.Team) {
		for step := range world.Size() { // rings are mappings too
			dst, src := (world.Rank()+step)%world.Size(), (world.Rank()+world.Size()-step)%world.Size()
			require.NoError(t, errorOf(comm.Sendrecv[byte](ctx, world, nil, dst, 0, nil, src, 0)))
		}
		require.NoError(t, comm.Barrier(ctx, world))
		before := sharedMappings(t)
		w := windowOf[int64](t, ctx, world, 1+1000*(world.Rank()%2))
		require.Equal(t, before+1, sharedMappings(t))

		sent := world.Job().Stats().Sent
		for rank := range world.Size() {
			require.NoError(t, errorOf(comm.FetchAdd(ctx, w, rank, 0, 1)))
		}
		require.Equal(t, sent, world.Job().Stats().Sent, "every member's array is mapped")
		require.NoError(t, w.Fence(ctx))
		require.EqualValues(t, world.Size(), w.Local()[0])
		require.NoError(t, w.Free(ctx))
		require.Equal(t, before, sharedMappings(t))
	})
}

// segmentsSent returns how many segments with data this process's TCP sockets have sent.
func segmentsSent(t testing.TB) (n int) {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		require.NoError(t, err)
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			n += int(info.Data_segs_out)
		}
	}
	return n
}

func TestABurstOfPutsSharesWrites(t *testing.T) {
	needFabric(t, "tcp")
	runProcesses(t, "tcp", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		const burst = 128
		w := windowOf[int64](t, ctx, world, 1000)
		for _, length := range []int{1, 300} { // in the control message, and after it
			if world.Rank() != 0 {
				break
			}
			// The timer may cut into a burst, but hardly into all of them.
			fewest, src := math.MaxInt, make([]int64, length)
			for range 20 {
				before := segmentsSent(t)
				for off := range burst / 2 {
					require.NoError(t, w.Put(ctx, src, 1, off))
					require.NoError(t, comm.Accumulate(ctx, w, src, 1, 500+off, comm.AccumSum))
				}
				require.NoError(t, w.Flush(ctx, 1))
				fewest = min(fewest, segmentsSent(t)-before)
			}
			require.LessOrEqual(t, fewest, burst/10, "%d elements", length)
		}
		require.NoError(t, w.Free(ctx))
	})
}
