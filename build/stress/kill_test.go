package stress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

// A manner is a way for a rank to die.
type manner struct {
	name string
	die  func()
}

var (
	killed = manner{"is killed", func() {
		self, _ := os.FindProcess(os.Getpid()) // it cannot fail for this process
		_ = self.Kill()
		select {}
	}}
	manners = []manner{
		killed,
		killed,
		{"crashes", func() { panic("a planned crash") }},
		{"exits without Close", func() { os.Exit(0) }},
	}
)

// A death is a job in which one rank dies.
type death struct {
	ranks, victim int
	manner        manner
}

// TestKillAtRandom has a rank die in the middle of the workload. The others go on
// through every kind of step.
func TestKillAtRandom(t *testing.T) {
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		var delays []time.Duration
		eachSeed(t, sized(1, 3, 200), func(t *testing.T, seed uint64) {
			rng := rand.New(rand.NewPCG(seed, 0))
			d := death{ranks: 3 + rng.IntN(4), manner: manners[seed%uint64(len(manners))]}
			d.victim = rng.IntN(d.ranks)
			step, after := rng.IntN(2*len(steps)), time.Duration(rng.Int64N(int64(10*time.Millisecond)>>rng.IntN(6)))
			if !proctest.IsRank() {
				t.Logf("rank %d of %d %s, %v into step %d", d.victim, d.ranks, d.manner.name, after, step)
			}

			delays = append(delays, d.run(t, fabric, func(ctx context.Context, world *comm.Team, die func()) {
				color := 0
				if world.Rank() == d.victim {
					color = comm.NoColor
				}
				survivors, err := world.Split(ctx, color, 0)
				require.NoError(t, err)
				w := newWorkload(ctx, world, seed, d.victim)
				w.together(comm.Barrier(ctx, world))

				if world.Rank() == d.victim {
					for w.step < step+len(steps) {
						if w.step == step {
							time.AfterFunc(after, die)
						}
						w.next()
					}
					select {}
				}
				for w.step < step+3*len(steps) {
					w.next()
				}
				w.awaitPosts()
				require.False(t, w.together(comm.Barrier(ctx, world)))
				count := []int{1}
				require.NoError(t, comm.Allreduce(ctx, survivors, count, count, comm.Sum))
				require.Equal(t, d.ranks-1, count[0])
			})...)
		})
		logDelays(t, delays)
	})
}

// TestKillAmongStrangers has a rank die in an idle job, where only the two beside
// it have ever been connected to it.
func TestKillAmongStrangers(t *testing.T) {
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		var delays []time.Duration
		eachSeed(t, sized(1, 1, 20), func(t *testing.T, seed uint64) {
			d := death{ranks: sized(6, 8, 16), manner: killed}
			d.victim = int(seed) % d.ranks
			delays = append(delays, d.run(t, fabric, func(_ context.Context, world *comm.Team, die func()) {
				if world.Rank() == d.victim {
					time.Sleep(50 * time.Millisecond) // for the others to fall asleep
					die()
				}
			})...)
		})
		logDelays(t, delays)
	})
}

// run runs the job, in which body must have the victim call die. It returns how
// long each survivor took to get the error.
func (d death) run(t *testing.T, fabric string, body func(ctx context.Context, world *comm.Team, die func())) (delays []time.Duration) {
	notes := openBoard(t)
	if proctest.IsRank() {
		d.takePart(t, join(t, fabric), notes, body)
		return nil
	}
	temp := t.TempDir()
	r := proctest.Try(t, d.ranks, proctest.Options{KeepGoing: true, Timeout: time.Minute, Env: []string{"TMPDIR=" + temp}})
	require.NotZero(t, r.Status, r)
	require.Equal(t, d.ranks-1, strings.Count(r.Stdout, "] PASS\n"), r)
	require.NotContains(t, r.Stderr, "DATA RACE", r)

	files, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, files, "temporary files remain")
	for rank := range d.ranks {
		requireGone(t, notes.read(t, "footprint", rank))
		if rank != d.victim {
			delays = append(delays, time.Duration(notes.number(t, "noticed", rank)-notes.number(t, "died", d.victim)))
		}
	}
	return delays
}

func (d death) takePart(t *testing.T, job *comm.Job, notes board, body func(context.Context, *comm.Team, func())) {
	ctx, world, rank := t.Context(), job.World(), job.World().Rank()
	watch := comm.Irecv[byte](world, nil, comm.AnySource, comm.MaxTag)
	noticed := make(chan time.Time, 1)
	go func() {
		<-watch.Done()
		noticed <- time.Now()
	}()
	notes.write(t, "joined", rank)
	for other := range d.ranks {
		notes.await("joined", other)
	}

	body(ctx, world, func() {
		notes.write(exitOnFailure{}, "footprint", rank, footprint(exitOnFailure{}))
		notes.write(exitOnFailure{}, "died", rank, time.Now().UnixNano())
		d.manner.die()
	})
	notes.write(t, "noticed", rank, (<-noticed).UnixNano())
	var failed *comm.PeerError
	require.ErrorAs(t, comm.WaitAll(ctx, watch), &failed)
	require.Equal(t, d.victim, failed.Rank, failed)

	// They leave together, since to a rank that needs it, one that has left has failed too.
	notes.write(t, "footprint", rank, footprint(t))
	for other := range d.ranks {
		notes.await("footprint", other)
	}
	require.ErrorIs(t, job.Close(ctx), comm.ErrPeerFailed)
}

func logDelays(t *testing.T, delays []time.Duration) {
	if n := len(delays); n > 0 {
		slices.Sort(delays)
		at := func(i int) string { return fmt.Sprint(delays[i].Round(100 * time.Microsecond)) }
		t.Logf("from the death to a *PeerError, on %d survivors: median %s, 99th percentile %s, longest %s", n, at(n/2), at(n*99/100), at(n-1))
	}
}
