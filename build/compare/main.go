// Compare measures Weft beside the MPI libraries on this machine, and prints
// the result as a Markdown table. From inside the module:
//
//	go run ./build/compare                          # every figure that has a target
//	go run ./build/compare -only 'shm latency'      # some of them
//	go run ./build/compare -sweep -plot sweep.svg   # every size
//
// It builds weft, and twin/twin.c once for each MPI, and runs them in turn for
// several rounds. A machine's speed drifts, so the figure to trust is the
// ratio: Weft's result over a peer's in the same round, as the median over the
// rounds, for the peer that makes it worst. Nothing else should run meanwhile.
//
// The peers are Debian's Open MPI, if it is installed, and each -peer.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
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
}

func main() {
	opt := options{only: regexp.MustCompile("")}
	flag.IntVar(&opt.rounds, "rounds", 9, "how many times to run each program")
	flag.DurationVar(&opt.time, "time", 100*time.Millisecond, "time for each figure in a round")
	flag.Func("only", "keep the rows whose name, such as \"shm latency, 8 B\", matches `regexp`", func(s string) (err error) {
		opt.only, err = regexp.Compile(s)
		return err
	})
	flag.Func("peer", "add the MPI whose mpicc and mpirun are in `prefix`/bin; may be repeated", func(s string) error {
		opt.prefixes = append(opt.prefixes, s)
		return nil
	})
	flag.BoolVar(&opt.sweep, "sweep", false, "measure latency and bandwidth from 1 B to 64 MiB instead")
	flag.StringVar(&opt.fabric, "fabric", "shm", "the fabric of the sweep: shm or tcp")
	flag.StringVar(&opt.plot, "plot", "", "draw the sweep in `file`, as SVG")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "compare: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := compare(ctx, opt, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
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
	case !opt.sweep && (opt.plot != "" || opt.fabric != "shm"):
		return nil, errors.New("-plot and -fabric need -sweep")
	}
	rows := targets(runtime.NumCPU())
	if opt.sweep {
		rows = sweep(opt.fabric)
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

	peers, err := buildPeers(ctx, dir, opt.prefixes)
	if err != nil {
		return err
	}
	ours, err := buildWeft(ctx, dir)
	if err != nil {
		return err
	}
	if err := isolate(); err != nil {
		fmt.Fprintf(progress, "compare: no private network (%v); if Open MPI 5 finds no interface, run this under \"unshare -r\"\n", err)
	}
	res, err := runRounds(ctx, append([]contestant{ours}, peers...), rows, opt, progress)
	if err != nil {
		return err
	}

	res.write(out)
	if opt.sweep {
		res.writeWorst(out)
	}
	fmt.Fprintf(out, "\nMedians of %d interleaved rounds of %v a figure. %s\n", opt.rounds, opt.time, machine())
	if opt.plot == "" {
		return nil
	}
	return os.WriteFile(opt.plot, res.plot(), 0o666)
}
