package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/weft-hpc/weft/cmd/weft/internal/bench"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/settings"
)

const benchHelp = `Usage: weft bench [FLAGS]

Bench measures the fabric as the OSU benchmarks do. Under a launcher it is a rank
of that job; otherwise it starts a job on this host, by default of 2 ranks.
Collectives use every rank, and the other benchmarks the first two.

In -run, a name may have its own size or range, as in bcast:64,gather:1K-1M, and
a reduction may be of integers, as in allreduce/int64.

`

type benchOptions struct {
	jobFlags
	plan    bench.Plan
	json    bool
	profile string
}

func benchCommand(args []string) int {
	opt := benchOptions{plan: bench.Plan{Time: 200 * time.Millisecond}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	opt.define(flags)
	parsedFlag(flags, &opt.plan.Benchmarks, bench.Find, "run", "run this comma-separated `list` of benchmarks, not all")
	parsedFlag(flags, &opt.plan.Sizes, bench.ParseSizes, "sizes", "use this `list` of message sizes, such as 8,64K or 1-4M, which doubles")
	parsedFlag(flags, &opt.plan.Time, settings.ParseDuration, "time", fmt.Sprintf("measure each figure for this `duration` (default %v)", opt.plan.Time))
	flags.BoolVar(&opt.plan.Separate, "separate", false, "time each call of a collective alone, after a barrier, with rank 0 as the root")
	flags.BoolVar(&opt.plan.CacheLine, "cacheline", false, "time a bare cache line between ranks 0 and 1, and a fixed loop, before and after each figure (Linux)")
	flags.BoolVar(&opt.json, "json", false, "print JSON, not a table")
	flags.StringVar(&opt.profile, "cpuprofile", "", "write rank 0's CPU profile to `file`, and rank 1's to file.1")

	var help strings.Builder
	for _, b := range bench.All {
		fmt.Fprintf(&help, "  %-15s%-6s%s\n", b.Name, b.Unit, b.About)
	}
	if status, ok := parseFlags(flags, benchHelp+help.String()+"\n", args); !ok {
		return status
	}
	if err := opt.resolve(flags, 2); err != nil {
		return complain(statusUsage, "%v", err)
	}

	if bootstrap.Launched() {
		comm.Main(opt.rank)
		return 0
	}
	if err := opt.plan.Check(opt.ranks); err != nil {
		return complain(statusUsage, "%v", err)
	}
	if opt.backend.Name != "loopback" {
		return runSelf(opt.ranks, "bench", args)
	}
	if err := comm.Local(context.Background(), opt.ranks, opt.rank); err != nil {
		return complain(1, "%v", err)
	}
	return 0
}

// rank runs the benchmarks as one rank, and on rank 0 prints their figures.
func (opt benchOptions) rank(ctx context.Context, world *comm.Team) (err error) {
	if err := opt.checkSize(world.Size()); err != nil {
		return err
	}
	report := bench.Report{Fabric: world.Job().FabricName(), Ranks: world.Size()}
	root := world.Rank() == 0
	// On loopback the ranks share a process, and so a profile.
	if opt.profile != "" && (root || world.Rank() == 1 && report.Fabric != "loopback") {
		if !root {
			opt.profile += ".1"
		}
		file, createErr := os.Create(opt.profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	if !opt.json {
		if root {
			fmt.Printf("# fabric %s, %d ranks, %v a figure\n", report.Fabric, report.Ranks, opt.plan.Time)
		}
		table := bench.Table{W: os.Stdout}
		return opt.plan.Run(ctx, world, table.Add)
	}
	err = opt.plan.Run(ctx, world, func(_ bench.Benchmark, f bench.Figure) { report.Figures = append(report.Figures, f) })
	if err != nil || !root {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(report)
}
