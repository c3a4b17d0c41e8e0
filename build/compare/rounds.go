package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/build/internal/benchjson"
)

// A contestant is Weft or a peer.
type contestant struct {
	name   string
	setups []setup
}

// A setup is one way to run a contestant.
type setup interface {
	runs(row) bool

	// measure returns a sample for each of the rows, which share a job.
	measure(ctx context.Context, rows []row, each time.Duration) ([]sample, error)
}

// An entry is one setup of one contestant, by their indices.
type entry struct{ contestant, setup int }

// runRounds has every setup run a job before any runs the next, and turns
// their order round each time so that none always follows another.
func runRounds(ctx context.Context, all []contestant, rows []row, opt options, progress io.Writer) (results, error) {
	res := results{rows: rows, samples: map[row][][]series{}}
	var order []entry
	for i, c := range all {
		res.names = append(res.names, c.name)
		for k := range c.setups {
			order = append(order, entry{i, k})
		}
		for _, r := range rows {
			res.samples[r] = append(res.samples[r], make([]series, len(c.setups)))
		}
	}

	for round := range opt.rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, opt.rounds)
		for _, j := range jobsOf(rows) {
			each := opt.time
			if j.timed {
				each = time.Nanosecond // the least that a benchmark does
			}
			for _, e := range order {
				s := all[e.contestant].setups[e.setup]
				due := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.job != j || !s.runs(r) || res.outrun(r, e) })
				if len(due) == 0 {
					continue
				}
				samples, err := s.measure(ctx, due, each)
				if err != nil {
					return res, fmt.Errorf("%s: %w", res.names[e.contestant], err)
				}
				for k, r := range due {
					samples[k].round = round
					setups := res.samples[r][e.contestant]
					setups[e.setup] = append(setups[e.setup], samples[k])
				}
			}
		}
		slices.Reverse(order)
	}
	res.markDisturbed()
	return res, nil
}

// jobsOf returns the jobs of the rows, once each.
func jobsOf(rows []row) []job {
	var jobs []job
	for _, r := range rows {
		if !slices.Contains(jobs, r.job) {
			jobs = append(jobs, r.job)
		}
	}
	return jobs
}

// launch runs a command that reports on the rows, and returns a sample of each.
func launch(ctx context.Context, rows []row, each time.Duration, env, argv []string) ([]sample, error) {
	limit := 2*time.Minute + 10*each*time.Duration(len(rows))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished after %v", limit))
	defer cancel()
	start := time.Now()
	out, err := output(ctx, env, argv...)
	took := time.Since(start)
	if err != nil {
		return nil, err
	}

	report, err := benchjson.Parse(out)
	if err != nil {
		return nil, fmt.Errorf("reading the output of %s: %w\n%s", argv[0], err, out)
	}
	var samples []sample
	for _, r := range rows {
		i := slices.IndexFunc(report.Figures, func(f benchjson.Figure) bool {
			return f.Benchmark == r.benchmark && f.Bytes == r.bytes && f.Goroutines == r.goroutines()
		})
		if i < 0 || report.Ranks != r.ranks {
			return nil, fmt.Errorf("asked for %q on %d ranks, and got:\n%s", r, r.ranks, out)
		}
		switch f := report.Figures[i]; {
		case r.timed:
			samples = append(samples, sample{value: took.Seconds()})
		case f.Unit == r.unit():
			samples = append(samples, sample{value: f.Value, before: f.LineBefore, after: f.LineAfter, loop: f.Loop})
		default:
			return nil, fmt.Errorf("asked for %q in %s, and got it in %s", r, r.unit(), f.Unit)
		}
	}
	return samples, nil
}

// output runs a command with more variables in its environment.
func output(ctx context.Context, env []string, argv ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	// A launcher that is interrupted ends its ranks. One that is killed may not.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return out, nil
}
