package stress

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/internal/settings"
)

// TestSoak runs workloads from many goroutines: some on a team each, and some
// that share the world. Between rounds it weighs the process.
func TestSoak(t *testing.T) {
	const ranks, leastRounds = 2, 3
	var length time.Duration
	if text := os.Getenv("WEFTTEST_SOAK"); text != "" {
		var err error
		length, err = settings.ParseDuration(text)
		require.NoError(t, err, "WEFTTEST_SOAK")
	}
	pairs := sized(1, 2, 4)
	if length > 0 {
		pairs = 4
	}
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		eachSeed(t, 1, func(t *testing.T, seed uint64) {
			if !proctest.IsRank() {
				r := proctest.Try(t, ranks, proctest.Options{Timeout: length + 2*time.Minute})
				require.Zero(t, r.Status, r)
				t.Log(r.Stdout)
				return
			}
			ctx, job := t.Context(), join(t, fabric)
			world := job.World()
			var loads []*workload
			for i := range pairs {
				team, err := world.Dup(ctx, comm.WithScratch(64<<10)) // so that its growth stays within the slack
				require.NoError(t, err)
				loads = append(loads, newWorkload(ctx, team, seed<<8+uint64(i), nobody),
					&workload{ctx: ctx, team: world, victim: nobody, seed: seed<<16 + uint64(i), steps: messageSteps, lane: i})
			}

			var heap, goroutines []int
			for began, more := time.Now(), true; more; {
				var running sync.WaitGroup
				for _, w := range loads {
					running.Go(func() {
						for range steps {
							w.next()
						}
					})
				}
				running.Wait()
				require.NoError(t, comm.Barrier(ctx, world))
				heap, goroutines = append(heap, liveHeap()), append(goroutines, runtime.NumGoroutine())
				var err error
				more, err = comm.BcastValue(ctx, world, len(heap) < leastRounds || time.Since(began) < length, 0)
				require.NoError(t, err)
			}
			t.Logf("%d steps in %d rounds", len(heap)*len(loads)*len(steps), len(heap))
			requireFlat(t, "bytes of heap", heap, 1<<20)
			requireFlat(t, "goroutines", goroutines, len(loads))
			require.NoError(t, job.Close(ctx))
		})
	})
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // a pool keeps its buffers through one collection
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

// requireFlat compares the first third of the samples with the rest. A leak raises
// the least of those at the end, which something still on its way out does not.
func requireFlat(t *testing.T, what string, samples []int, slack int) {
	t.Helper()
	third := len(samples) / 3
	early, late := slices.Max(samples[:third]), slices.Min(samples[len(samples)-max(third, 2):])
	t.Logf("%s: first %d, last %d, most %d", what, samples[0], samples[len(samples)-1], slices.Max(samples))
	require.LessOrEqual(t, late, early+slack, what)
}
