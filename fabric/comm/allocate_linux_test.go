package comm_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const (
	// roomLeft is what a lowered limit on memory leaves a process, and tooMuch is more.
	roomLeft = 512 << 20
	tooMuch  = roomLeft + 64<<20
)

// A ulimit is a limit on a process's memory.
type ulimit struct {
	name     string
	resource int
	usage    string // the line of /proc/self/status that counts against it
}

var (
	addressSpace = ulimit{"ulimit -v", syscall.RLIMIT_AS, "VmSize:"}
	dataSegment  = ulimit{"ulimit -d", syscall.RLIMIT_DATA, "VmData:"}
)

// lower leaves this process roomLeft bytes more than it uses.
func (u ulimit) lower(t testing.TB) {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	_, line, _ := strings.Cut(string(status), u.usage)
	var kibibytes uint64
	_, err = fmt.Sscan(line, &kibibytes)
	require.NoError(t, err)
	setLimit(t, u.resource, kibibytes<<10+roomLeft)
}

// limitThreads keeps the stacks and C heaps of a rank's new threads, which follow the
// host's cores, from using up roomLeft.
func limitThreads(t *testing.T) {
	t.Setenv("GOMAXPROCS", "2")
	t.Setenv("MALLOC_ARENA_MAX", "1")
}

func setLimit(t testing.TB, resource int, bytes uint64) {
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(resource, &old))
	require.NoError(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: bytes, Max: old.Max}))
	t.Cleanup(func() { assert.NoError(t, syscall.Setrlimit(resource, &old)) })
}

// limitFileSize sets "ulimit -f", and fails the test if the process runs into it.
func limitFileSize(t testing.TB, bytes uint64) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGXFSZ)
	t.Cleanup(func() {
		signal.Stop(signals) // which waits for any that are on their way
		assert.Empty(t, signals, "the kernel sent SIGXFSZ")
	})
	setLimit(t, syscall.RLIMIT_FSIZE, bytes)
}

// apart runs a job of two ranks on each fabric, outside the test's own process, so
// that they may lower their limits.
func apart(t *testing.T, b body) {
	limitThreads(t)
	acrossProcesses(t, 2, b)
	t.Run("loopback", func(t *testing.T) {
		if proctest.IsRank() {
			runLocal(t, "loopback", 2, b)
		} else {
			proctest.Run(t, 1)
		}
	})
}

// nearTheLimit runs a job of processes whose heaps take much of roomLeft.
func nearTheLimit(t *testing.T, fabric string, n int, b body) {
	if raceEnabled {
		t.Skip("the race detector's own memory grows with the heap")
	}
	limitThreads(t)
	runProcesses(t, fabric, n, b)
}

func requireExhausted(t testing.TB, err error, limit string) {
	t.Helper()
	require.ErrorIs(t, err, comm.ErrExhausted)
	require.ErrorContains(t, err, limit)
}

// useAndFree checks that each of two members can write the end of the other's array.
func useAndFree(t testing.TB, ctx context.Context, world *comm.Team, w *comm.Window[byte]) {
	t.Helper()
	last := len(w.Local()) - 1
	require.NoError(t, w.Put(ctx, []byte{7}, 1-world.Rank(), last))
	require.NoError(t, w.Fence(ctx))
	require.EqualValues(t, 7, w.Local()[last])
	require.NoError(t, w.Free(ctx))
}

func TestWindowLargerThanTheFileSizeLimit(t *testing.T) {
	apart(t, func(t testing.TB, ctx context.Context, world *comm.Team) {
		limitFileSize(t, 10<<20)
		useAndFree(t, ctx, world, windowOf[byte](t, ctx, world, 16<<20))
	})
}

func TestCollectivesWithNoRoomForASharedSegment(t *testing.T) {
	acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		require.NoError(t, comm.Barrier(ctx, world))
		limitFileSize(t, 0)
		for range 20 {
			requireWorking(t, ctx, team)
		}
	})
}

func TestRingLargerThanTheFileSizeLimit(t *testing.T) {
	needFabric(t, "shm")
	if !proctest.IsRank() {
		proctest.Run(t, 2)
		return
	}
	limitFileSize(t, 16<<10)
	job, err := comm.Init(t.Context(), comm.WithFabric("shm"))
	if err == nil {
		_, err = comm.Recv[byte](t.Context(), job.World(), nil, 1-job.World().Rank(), 0)
		_ = job.Close(t.Context()) // which fails for the same reason
	}
	requireExhausted(t, err, "ulimit -f")
}

func TestWindowPastTheAddressSpaceLimit(t *testing.T) {
	apart(t, func(t testing.TB, ctx context.Context, world *comm.Team) {
		addressSpace.lower(t)
		requireExhausted(t, errorOf(comm.NewWindow[byte](ctx, world, tooMuch)), addressSpace.name)
		useAndFree(t, ctx, world, windowOf[byte](t, ctx, world, 2<<20))
	})
}

// Shared memory does not count against this limit, so some fabrics succeed.
func TestWindowPastTheDataLimit(t *testing.T) {
	apart(t, func(t testing.TB, ctx context.Context, world *comm.Team) {
		team := dupOf(t, ctx, world)
		dataSegment.lower(t)
		if w, err := comm.NewWindow[byte](ctx, team, tooMuch); err != nil {
			requireExhausted(t, err, dataSegment.name)
		} else {
			useAndFree(t, ctx, world, w)
		}
	})
}

func TestWindowPastTheCgroupsLimit(t *testing.T) {
	const script = `mkdir memory; echo 0 >memory.swap.max
		echo 50000000 | tee memory.max memory/memory.limit_in_bytes >memory/memory.memsw.limit_in_bytes`
	if !inCgroup(t, 1, script) {
		return
	}
	runLocal(t, "loopback", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, windowOf[byte](t, ctx, world, 40_000_000).Free(ctx))
		requireExhausted(t, errorOf(comm.NewWindow[byte](ctx, world, 60_000_000)), "the cgroup's memory limit, which is 50000000")
	})
}

// A rank has room for its own array. Its peer's would just fit too, but leave the Go
// runtime none.
func TestMappingAPeersWindowLeavesRoomForTheHeap(t *testing.T) {
	nearTheLimit(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, comm.Barrier(ctx, world))
		addressSpace.lower(t)
		w := windowOf[byte](t, ctx, world, roomLeft/2-16<<20)
		require.NoError(t, w.Get(ctx, make([]byte, 64<<20), 1-world.Rank(), 0))
		require.NoError(t, w.Free(ctx))
	})
}

// untouched returns tooMuch bytes that take no memory, and are outside Go's heap.
func untouched(t testing.TB) []byte {
	b, err := syscall.Mmap(-1, 0, tooMuch, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, syscall.Munmap(b)) })
	return b
}

func TestArrivalsPastAMemoryLimit(t *testing.T) {
	limitThreads(t)
	for _, limit := range []ulimit{addressSpace, dataSegment} {
		t.Run(limit.name, func(t *testing.T) {
			acrossProcesses(t, 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
				team := dupOf(t, ctx, world)
				if world.Rank() == 0 {
					large := untouched(t)
					require.NoError(t, comm.Send(ctx, world, large, 1, 0))
					require.NoError(t, comm.Send(ctx, world, noise(8, 1), 1, 0))
					_, err := comm.Gatherv(ctx, team, large, 1)
					if err != nil { // its send may also end by being discarded
						require.ErrorIs(t, err, comm.ErrTeamBroken)
					}
					return
				}
				limit.lower(t)
				_, status, err := comm.RecvNew[byte](ctx, world, 0, 0)
				requireExhausted(t, err, limit.name)
				require.Equal(t, tooMuch, status.Bytes)
				recvNoise(t, ctx, world, 0, 0, 8, 1)
				requireExhausted(t, errorOf(comm.Gatherv[byte](ctx, team, nil, 1)), limit.name)
			})
		})
	}
}

func TestValueWithNoRoomToDecode(t *testing.T) {
	nearTheLimit(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		if world.Rank() == 0 {
			// In gob's encoding, this byte says that a length of four bytes follows.
			data := untouched(t)[:roomLeft/2]
			data[0] = 0xfc
			binary.BigEndian.PutUint32(data[1:], uint32(len(data)-5))
			require.NoError(t, comm.Send(ctx, world, data, 1, 0))
			return
		}
		addressSpace.lower(t)
		_, _, err := comm.RecvValue[[]byte](ctx, world, 0, 0)
		requireExhausted(t, err, addressSpace.name)
	})
}

func TestPostPastTheAddressSpaceLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("the sender copies the whole payload")
	}
	nearTheLimit(t, "shm", 2, func(t testing.TB, ctx context.Context, world *comm.Team) {
		require.NoError(t, world.Handle(0, func(context.Context, int, []byte) error { return nil }))
		if world.Rank() == 1 {
			addressSpace.lower(t)
		}
		require.NoError(t, comm.Barrier(ctx, world))
		if world.Rank() == 1 {
			requireExhausted(t, world.Quiesce(ctx), addressSpace.name)
			return
		}
		require.NoError(t, world.Post(ctx, 1, 0, untouched(t)))
		require.NoError(t, world.Quiesce(ctx))
	})
}

// Go keeps the address space of what it has freed, which must not count as taken.
func TestFreedWindowsMakeRoomForMore(t *testing.T) {
	nearTheLimit(t, "tcp", 1, func(t testing.TB, ctx context.Context, world *comm.Team) {
		defer debug.SetGCPercent(debug.SetGCPercent(-1))
		addressSpace.lower(t)
		for range 12 {
			require.NoError(t, windowOf[byte](t, ctx, world, roomLeft/8).Free(ctx))
		}
	})
}
