// Collectives is the rank program of "compare -hosts". It times collectives one
// call at a time, as the OSU benchmarks do, and checks their results.
//
//	collectives SECONDS BENCHMARK BYTES [BENCHMARK BYTES]...
//
// A benchmark is a collective and an element type, as in "reduce/float64". BYTES
// is the size of the whole buffer. A buffer that has a block for each rank is
// rounded down to whole blocks, of at least one element each.
//
// Rank 0 prints JSON as "weft bench -json" does. The MPI twin, ../twin/collectives.h,
// takes the same arguments and runs the same loops.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/build/internal/benchjson"
	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	comm.Main(func(ctx context.Context, world *comm.Team) error {
		report, err := run(ctx, world, os.Args[1:])
		if err != nil || world.Rank() != 0 {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(report)
	})
}

func run(ctx context.Context, world *comm.Team, args []string) (benchjson.Report, error) {
	report := benchjson.Report{Ranks: world.Size()}
	if len(args) < 3 || len(args)%2 == 0 {
		return report, errors.New("usage: collectives SECONDS BENCHMARK BYTES [BENCHMARK BYTES]")
	}
	budget, err := strconv.ParseFloat(args[0], 64)
	if err != nil {
		return report, err
	}
	for i := 1; i < len(args); i += 2 {
		f := benchjson.Figure{Benchmark: args[i], Unit: "µs"}
		f.Bytes, err = strconv.Atoi(args[i+1])
		if err != nil {
			return report, err
		}
		f.Value, err = figure(ctx, world, f.Benchmark, f.Bytes, budget)
		if err != nil {
			return report, fmt.Errorf("%s of %d bytes: %w", f.Benchmark, f.Bytes, err)
		}
		report.Figures = append(report.Figures, f)
	}
	return report, nil
}

// figure returns the microseconds that a call takes.
func figure(ctx context.Context, world *comm.Team, benchmark string, bytes int, budget float64) (float64, error) {
	prepareFor := prepare[float64]
	name, element, _ := strings.Cut(benchmark, "/")
	switch element {
	case "float64":
	case "int64":
		prepareFor = prepare[int64]
	default:
		return 0, errors.New("the element type is neither float64 nor int64")
	}
	c, err := prepareFor(ctx, world, name, bytes)
	if err != nil {
		return 0, err
	}
	mean, err := measure(ctx, world, c.call, budget)
	if err != nil {
		return 0, err
	}
	return mean * 1e6, c.verify()
}

// leastCalls is how many calls are timed, however long they take.
const leastCalls = 3

// measure returns the slowest rank's mean seconds for a call, over about budget
// seconds of calls.
func measure(ctx context.Context, world *comm.Team, call func() error, budget float64) (float64, error) {
	// The first call makes connections, so it says nothing about the others.
	if err := call(); err != nil {
		return 0, err
	}
	// Batches double until one takes a tenth of the budget. They are the warm-up.
	for n := 1; ; n *= 2 {
		_, took, err := batch(ctx, world, call, n)
		if err != nil {
			return 0, err
		}
		if took >= budget/10 {
			calls := max(leastCalls, int(float64(n)*budget/took))
			inCalls, _, err := batch(ctx, world, call, calls)
			return inCalls / float64(calls), err
		}
	}
}

// batch makes n calls, each after a barrier so that no two overlap. It returns the
// most seconds that any rank spent in the calls, and in the whole batch.
func batch(ctx context.Context, world *comm.Team, call func() error, n int) (inCalls, took float64, err error) {
	begin := time.Now()
	for range n {
		if err := comm.Barrier(ctx, world); err != nil {
			return 0, 0, err
		}
		start := time.Now()
		if err := call(); err != nil {
			return 0, 0, err
		}
		inCalls += time.Since(start).Seconds()
	}
	times := []float64{inCalls, time.Since(begin).Seconds()}
	err = comm.Allreduce(ctx, world, times, times, comm.Max)
	return times[0], times[1], err
}
