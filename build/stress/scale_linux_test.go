package stress

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// largeJobTime is when a job at full size, on few cores, counts as hung.
const largeJobTime = 10 * time.Minute

// eachPureGoFabric is eachFabric for what a vendor's library decides for itself.
func eachPureGoFabric(t *testing.T, f func(t *testing.T, fabric string)) {
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		if !slices.Contains([]string{"shm", "tcp", "fallback"}, fabric) {
			t.Skip("it tests the pure-Go fabrics' own memory and ports")
		}
		f(t, fabric)
	})
}

// memoryStatus returns a figure of /proc/self/status, in bytes.
func memoryStatus(t *testing.T, name string) int {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kib << 10
}

// A cost is what the median rank holds.
type cost struct{ memory, descriptors int }

func (c cost) String() string {
	return fmt.Sprintf("%d KiB and %d descriptors", c.memory>>10, c.descriptors)
}

// TestScale weighs a rank of a small job and of a large one: when it has talked
// only to the two beside it, and when it has talked to all.
func TestScale(t *testing.T) {
	small, large := sized(4, 6, 16), sized(8, 18, 160)
	eachPureGoFabric(t, func(t *testing.T, fabric string) {
		ring, all := make(map[int]cost), make(map[int]cost)
		for _, n := range []int{small, large} {
			t.Run(fmt.Sprint(n), func(t *testing.T) {
				notes := openBoard(t)
				if proctest.IsRank() {
					job := join(t, fabric)
					weigh(t, job, notes, "ring")
					allToAll(t, job.World())
					require.GreaterOrEqual(t, job.Stats().Endpoints, n-1)
					weigh(t, job, notes, "all")
					require.NoError(t, job.Close(t.Context()))
					return
				}
				r := proctest.Try(t, n, proctest.Options{Timeout: largeJobTime})
				require.Zero(t, r.Status, r)
				ring[n], all[n] = medianCost(t, notes, "ring", n), medianCost(t, notes, "all", n)
				t.Logf("with 2 peers, %v; with %d, %v", ring[n], n-1, all[n])
			})
		}
		if len(all) < 2 {
			return // this is a rank, or a job has failed
		}
		const noise = 1 << 20 // the runtime's own memory varies by this much
		assert.LessOrEqual(t, ring[large].descriptors, ring[small].descriptors)
		assert.LessOrEqual(t, ring[large].memory, ring[small].memory+noise)
		scaled := func(extra int) int { return extra * (large - 3) / (small - 3) }
		assert.LessOrEqual(t, all[large].descriptors-ring[large].descriptors, scaled(all[small].descriptors-ring[small].descriptors))
		if !raceEnabled {
			assert.LessOrEqual(t, all[large].memory-ring[large].memory, scaled(max(all[small].memory-ring[small].memory, 0))+2*noise)
		}
	})
}

func TestAllToAll(t *testing.T) {
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			r := proctest.Try(t, sized(4, 8, 128), proctest.Options{Timeout: largeJobTime})
			require.Zero(t, r.Status, r)
			return
		}
		job := join(t, fabric)
		allToAll(t, job.World())
		require.NoError(t, job.Close(t.Context()))
	})
}

// allToAll uses the form whose long blocks each go straight to their rank.
func allToAll(t *testing.T, world *comm.Team) {
	const block = 32 << 10
	var out, got, want [][]byte
	for other := range world.Size() {
		out = append(out, noise(block, world.Rank(), other))
		got = append(got, make([]byte, block))
		want = append(want, noise(block, other, world.Rank()))
	}
	require.NoError(t, comm.AlltoallvInto(t.Context(), world, got, out))
	require.True(t, slices.EqualFunc(want, got, bytes.Equal))
}

// weigh notes this rank's cost while the job is at rest. The program's code, which
// all ranks share, is left out.
func weigh(t *testing.T, job *comm.Job, notes board, topic string) {
	world := job.World()
	passToken(t, world)
	passToken(t, world)
	liveHeap()
	debug.FreeOSMemory()
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	notes.write(t, topic+"-descriptors", world.Rank(), len(descriptors))
	notes.write(t, topic+"-memory", world.Rank(), memoryStatus(t, "RssAnon")+memoryStatus(t, "RssShmem"))
	passToken(t, world)
	passToken(t, world)
}

// passToken goes round the ranks. Twice round is a barrier that needs no new peers.
func passToken(t *testing.T, world *comm.Team) {
	rank, n := world.Rank(), world.Size()
	from := comm.Irecv[byte](world, nil, (rank+n-1)%n, 0)
	if rank > 0 {
		require.NoError(t, comm.WaitAll(t.Context(), from))
	}
	require.NoError(t, comm.WaitAll(t.Context(), from, comm.Isend[byte](world, nil, (rank+1)%n, 0)))
}

func medianCost(t *testing.T, notes board, topic string, n int) cost {
	median := func(topic string) int {
		values := make([]int64, n)
		for rank := range values {
			values[rank] = notes.number(t, topic, rank)
		}
		slices.Sort(values)
		return int(values[n/2])
	}
	return cost{median(topic + "-memory"), median(topic + "-descriptors")}
}
