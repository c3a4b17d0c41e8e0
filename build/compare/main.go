// Compare measures Weft beside the MPI libraries on this machine, and prints
// the result as a Markdown table. From inside the module:
//
//	go run ./build/compare                          # the manual's tables
//	go run ./build/compare -only 'shm latency'      # some of their rows
//	go run ./build/compare -sweep -plot sweep.svg   # messages of every size
//	go run ./build/compare -collectives             # collectives of every size
//	go run ./build/compare -hosts 4x4,4x6 -peer DIR # collectives across hosts
//
// It builds weft, and twin/twin.c once for each MPI, and runs them in turn for
// several rounds. Nothing else should run meanwhile. Both programs time a cache
// line between two cores before and after each figure, and only figures of one
// speed are compared: see docs/performance.md.
//
// The peers are Debian's Open MPI, if it is installed, and each -peer.
//
// With -hosts, which needs root, it makes hosts of namespaces and joins them by
// links of 1 Gb/s. There it times each collective, one call at a time, beside
// Open MPI 5 with han and beside the time that the links alone need. Weft's
// ranks get any WEFT_ setting in the environment.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

type options struct {
	rounds   int
	time     time.Duration
	only     *regexp.Regexp
	prefixes []string
	sweep    bool
	fabric   string
	plot     string
	alone    bool
	speeds   []speed // of -cores

	collectives bool
	step        int
	full        bool

	placements []placement // of -hosts
}

func main() {
	opt := options{only: regexp.MustCompile("")}
	flag.IntVar(&opt.rounds, "rounds", 9, "how many times to run each program; with -hosts the default is 5")
	flag.DurationVar(&opt.time, "time", 100*time.Millisecond, "time for each figure in a round")
	flag.Func("only", "keep the rows whose name, such as \"shm latency, 8 B\", matches `regexp`", func(s string) (err error) {
		opt.only, err = regexp.Compile(s)
		return err
	})
	flag.Func("peer", "add the MPI whose mpicc and mpirun are in `prefix`/bin; may be repeated", func(s string) error {
		prefix, err := filepath.Abs(s)
		opt.prefixes = append(opt.prefixes, prefix)
		return err
	})
	flag.BoolVar(&opt.alone, "alone", false, "run Weft and no peer")
	flag.Func("hosts", "measure collectives across hosts instead, on a `list` of placements such as 4x4,4x6 (hosts x ranks on each)", func(s string) (err error) {
		opt.placements, err = parsePlacements(s)
		return err
	})
	flag.BoolVar(&opt.sweep, "sweep", false, "measure latency and bandwidth from 1 B to 64 MiB instead")
	flag.BoolVar(&opt.collectives, "collectives", false, "measure each collective from 8 B to 16 MiB instead, and print a grid of ratios")
	flag.IntVar(&opt.step, "step", 4, "the `factor` between the sizes of -collectives")
	flag.BoolVar(&opt.full, "full", false, "print the figures of -collectives too")
	flag.Func("cores", "give the figures of `near` cores, far ones, both, or all, which adds quiet ones; by default, of whichever has more rounds", func(s string) (err error) {
		opt.speeds, err = parseSpeeds(s)
		return err
	})
	flag.StringVar(&opt.fabric, "fabric", "shm", "the fabric of -sweep or -collectives: shm or tcp")
	flag.StringVar(&opt.plot, "plot", "", "draw the figures of -sweep or -hosts in `file`, as SVG")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "compare: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	if opt.placements != nil && !isSet("rounds") {
		opt.rounds = 5
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := compare(ctx, opt, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

// isSet reports whether the command line has the flag.
func isSet(name string) (set bool) {
	flag.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}

// rows checks the options, and returns the rows that they select.
func (opt options) rows() ([]row, error) {
	switch {
	case opt.rounds < 1:
		return nil, fmt.Errorf("-rounds %d: want at least 1", opt.rounds)
	case opt.time <= 0:
		return nil, fmt.Errorf("-time %v: want a time above zero", opt.time)
	case opt.fabric != "shm" && opt.fabric != "tcp":
		return nil, fmt.Errorf("-fabric %q: want shm or tcp", opt.fabric)
	case opt.sweep && opt.collectives, (opt.sweep || opt.collectives) && opt.placements != nil:
		return nil, errors.New("-sweep, -collectives and -hosts do not go together")
	case opt.collectives && opt.step < 2:
		return nil, fmt.Errorf("-step %d: want at least 2", opt.step)
	case !opt.sweep && !opt.collectives && opt.fabric != "shm":
		return nil, errors.New("-fabric needs -sweep or -collectives")
	case !opt.sweep && opt.placements == nil && opt.plot != "":
		return nil, errors.New("-plot needs -sweep or -hosts")
	}
	rows := append(basics(), calls()...)
	switch {
	case opt.sweep:
		rows = sweep(opt.fabric)
	case opt.collectives:
		rows = collectiveSweep(opt.fabric, opt.step)
	case opt.placements != nil:
		rows = acrossHosts(opt.placements)
	}
	first := rows[0].String()
	rows = slices.DeleteFunc(rows, func(r row) bool { return !opt.only.MatchString(r.String()) })
	if len(rows) == 0 {
		return nil, fmt.Errorf("-only %q matches no row; they have names such as %q", opt.only, first)
	}
	return rows, nil
}

func compare(ctx context.Context, opt options, out, progress io.Writer) error {
	rows, err := opt.rows()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "weft-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only a temporary directory is at stake

	if opt.placements != nil {
		return compareOnHosts(ctx, dir, rows, opt, out, progress)
	}
	var peers []peer
	if !opt.alone {
		peers, err = buildPeers(ctx, dir, opt.prefixes)
		if err != nil {
			return err
		}
	}
	ours, err := buildWeft(ctx, dir)
	if err != nil {
		return err
	}
	if err := isolate(); err != nil {
		fmt.Fprintf(progress, "compare: no private network (%v); if Open MPI 5 finds no interface, run this under \"unshare -r\"\n", err)
	}
	all := []contestant{{"Weft", []setup{ours}}}
	for _, p := range peers {
		all = append(all, contestant{p.name(), p.setups()})
	}
	res, err := runRounds(ctx, all, rows, opt, progress)
	if err != nil {
		return err
	}

	return opt.report(out, res)
}

// report prints the tables of a run on one host.
func (opt options) report(out io.Writer, res results) error {
	if opt.sweep && opt.speeds == nil {
		opt.speeds = []speed{res.commonSpeed(res.rows...)} // a curve is of one speed
	}
	lines := res.comparisons(opt.speeds)
	if opt.collectives {
		writeGrids(out, lines)
	}
	if !opt.collectives || opt.full {
		res.write(out, lines)
	}
	if opt.sweep || opt.collectives {
		writeWorst(out, lines)
	}
	res.writeSpeeds(out)
	return opt.finish(out, func() []byte { return res.plot(opt.speeds[0]) })
}

// finish says how the figures were made, and writes the plot if one is wanted.
func (opt options) finish(out io.Writer, plot func() []byte) error {
	fmt.Fprintf(out, "\nMedians of %d interleaved rounds of %v a figure. %s\n", opt.rounds, opt.time, machine())
	if opt.plot == "" {
		return nil
	}
	return os.WriteFile(opt.plot, plot(), 0o666)
}
