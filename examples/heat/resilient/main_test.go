package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/examples/heat/internal/plate"
	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

var small = options{size: 45, steps: 120, every: 10, victim: -1}

// undisturbed returns the checksum's line, from one strip that is the whole plate.
func undisturbed(opt options) string {
	whole := plate.NewStrip(opt.size, 0, 1)
	for range opt.steps {
		whole.Step()
	}
	return "checksum " + plate.Checksum(whole.Cells())
}

func program(opt options) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error { return run(ctx, world, opt, out) }
}

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 3, program(small), func(out string) {
		assert.Equal(t, "starting from step 0\n"+undisturbed(small)+"\n", out)
	})
}

// survive runs a job in which ranks may die. It must succeed, and print no checksum but the right one.
func survive(t *testing.T, fabric string, ranks int, opt options, prepare func(*comm.Team)) proctest.Result {
	if proctest.IsRank() {
		comm.Main(func(ctx context.Context, world *comm.Team) error {
			prepare(world)
			return run(ctx, world, opt, os.Stdout)
		}, comm.WithFabric(fabric))
	}
	r := proctest.Try(t, ranks, proctest.Options{Tolerate: 3})
	require.Zero(t, r.Status, r)
	require.NotContains(t, r.Stderr, "] weft:", r)
	checksums := regexp.MustCompile(`checksum \w+`).FindAllString(r.Stdout, -1)
	require.Equal(t, []string{undisturbed(opt)}, slices.Compact(checksums), r)
	return r
}

func TestKilledRanksRowsComeFromItsPartner(t *testing.T) {
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		opt := small
		opt.victim, opt.every = 0, 25
		r := survive(t, fabric, 4, opt, func(*comm.Team) {})
		assert.Contains(t, r.Stdout, "[1] 3 ranks are left\n[1] starting from step 50\n", r)
	})
}

// Three of eight ranks are doomed. Each dies at a random point of its own work, or else a random
// while after it learns of a death, which is during the recovery.
func TestKilledAtRandom(t *testing.T) {
	const ranks = 8
	runs := 4
	if text := os.Getenv("WEFTTEST_RUNS"); text != "" {
		var err error
		runs, err = strconv.Atoi(strings.TrimSpace(text))
		require.NoError(t, err, "WEFTTEST_RUNS")
	} else if testing.Short() {
		runs = 1
	}
	proctest.EachFabric(t, func(t *testing.T, fabric string) {
		deaths, fromScratch := 0, 0
		for seed := range runs {
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
				victims := rand.New(rand.NewPCG(uint64(seed), 0)).Perm(ranks)[:3]
				r := survive(t, fabric, ranks, small, func(world *comm.Team) {
					if i := slices.Index(victims, world.Rank()); i >= 0 {
						go dieAtRandom(world, rand.New(rand.NewPCG(uint64(seed), uint64(1+i))), i > 0)
					}
				})
				deaths += strings.Count(r.Stderr, "killed")
				fromScratch += max(strings.Count(r.Stdout, "starting from step 0")-1, 0)
			})
		}
		t.Logf("%d runs had %d deaths, and went back to step 0 %d times", runs, deaths, fromScratch)
		if runs > 1 {
			assert.NotZero(t, deaths)
		}
	})
}

func dieAtRandom(world *comm.Team, rng *rand.Rand, mayFollow bool) {
	lastMessage, follows := rng.Int64N(int64(5*small.steps/2)), mayFollow && rng.IntN(2) == 0
	for follows && len(world.Failed()) == 0 || !follows && world.Job().Stats().Messages < lastMessage {
		time.Sleep(100 * time.Microsecond)
	}
	time.Sleep(time.Duration(rng.Int64N(int64(20*time.Millisecond) >> rng.IntN(8))))
	panic(die())
}

func TestStartsAgainIfARankAndItsPartnerDie(t *testing.T) {
	var out strings.Builder
	require.NoError(t, comm.Local(t.Context(), 4, func(ctx context.Context, world *comm.Team) error {
		s := &solver{options: small, team: world, out: io.Discard}
		saved, err := s.runStage(ctx, new(checkpoint))
		if _, agreeErr := world.Agree(ctx, true); err != nil || agreeErr != nil {
			return fmt.Errorf("%w, %w", err, agreeErr)
		}
		if world.Rank()%2 == 1 {
			ended, cancel := context.WithCancel(ctx)
			cancel()
			assert.ErrorIs(t, world.Job().Close(ended), context.Canceled)
			return nil
		}
		s.out, s.every = &out, small.steps
		if err := s.shrink(ctx); err != nil {
			return err
		}
		_, err = s.runStage(ctx, saved)
		return err
	}))
	assert.Equal(t, "2 ranks are left\nstarting from step 0\n"+undisturbed(small)+"\n", out.String())
}

func TestBadFlags(t *testing.T) {
	for want, opt := range map[string]options{
		"-size 2: want a row for each": {2, 1, 1, -1},
		"-steps 0":                     {9, 0, 1, -1},
		"-every 0":                     {9, 1, 0, -1},
		"-kill 3: no such rank":        {9, 1, 1, 3},
	} {
		_, err := exampletest.Local(t, 3, program(opt))
		assert.ErrorContains(t, err, want)
	}
}
