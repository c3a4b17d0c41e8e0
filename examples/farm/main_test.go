package main

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/examples/internal/exampletest"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const tasks, answer = 5, "9592 primes below 100000\nverified\n"

func program(tasks, victim int) exampletest.Program {
	return func(ctx context.Context, world *comm.Team, out io.Writer) error {
		return run(ctx, world, tasks, victim, out)
	}
}

func TestSameAnswerEverywhere(t *testing.T) {
	exampletest.Everywhere(t, 3, program(tasks, 0), func(out string) { assert.Equal(t, answer, out) })
}

func TestAnyNumberOfRanks(t *testing.T) {
	for _, ranks := range []int{1, 2, tasks + 3} {
		out, err := exampletest.Local(t, ranks, program(tasks, 0))
		assert.NoError(t, err)
		assert.Equal(t, answer, out)
	}
}

func TestKilledWorkersTaskIsDone(t *testing.T) {
	for name, ranks := range map[string]int{"by a worker": 4, "by the manager": 2} {
		t.Run(name, func(t *testing.T) {
			proctest.EachFabric(t, func(t *testing.T, fabric string) {
				if proctest.IsRank() {
					comm.Main(func(ctx context.Context, world *comm.Team) error {
						return run(ctx, world, tasks, 1, os.Stdout)
					}, comm.WithFabric(fabric))
				}
				r := proctest.Try(t, ranks, proctest.Options{Tolerate: 1})
				for line := range strings.Lines("rank 1 died, so task 0 goes to another\n" + answer) {
					assert.Contains(t, r.Stdout, "[0] "+line, r)
				}
				assert.Zero(t, r.Status, r)
				assert.Contains(t, r.Stderr, "rank 1")
				assert.NotRegexp(t, `rank [023]`, r.Stderr, "only the victim may fail")
			})
		})
	}
}

func TestBadFlags(t *testing.T) {
	for want, p := range map[string]exampletest.Program{
		"-tasks 0: want 1 to":     program(0, 0),
		"-kill 3: no such worker": program(tasks, 3),
	} {
		_, err := exampletest.Local(t, 3, p)
		assert.ErrorContains(t, err, want)
	}
}

// A rank that closes with an ended context has failed, as far as its peers can tell.
func TestWorkerLeavesUnderLocal(t *testing.T) {
	out, err := exampletest.Local(t, 3, func(ctx context.Context, world *comm.Team, out io.Writer) error {
		if world.Rank() != 2 {
			return run(ctx, world, tasks, 0, out)
		}
		if _, err := comm.Probe(ctx, world, manager, tagTask); err != nil {
			return err
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		assert.ErrorIs(t, world.Job().Close(ended), context.Canceled)
		return nil
	})
	assert.NoError(t, err)
	assert.Equal(t, "rank 2 died, so task 1 goes to another\n"+answer, out)
}
