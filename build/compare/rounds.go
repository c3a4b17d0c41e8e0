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
type contestant interface {
	name() string

	// measure returns a figure for each of the rows, which share a job. It
	// returns none for a job that it cannot run.
	measure(ctx context.Context, rows []row, each time.Duration) ([]float64, error)
}

// runRounds has every contestant run a job before any runs the next, and turns
// their order round each time so that none always follows another.
func runRounds(ctx context.Context, all []contestant, rows []row, opt options, progress io.Writer) (results, error) {
	res := results{rows: rows, samples: map[row][][]float64{}}
	var order []int
	for i, c := range all {
		res.names, order = append(res.names, c.name()), append(order, i)
	}
	var jobs []job
	byJob := map[job][]row{}
	for _, r := range rows {
		if byJob[r.job] == nil {
			jobs = append(jobs, r.job)
		}
		byJob[r.job] = append(byJob[r.job], r)
		res.samples[r] = make([][]float64, len(all))
	}

	for round := range opt.rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, opt.rounds)
		for _, j := range jobs {
			each := opt.time
			if j.timed {
				each = time.Nanosecond // the least that a benchmark does
			}
			for _, i := range order {
				figures, err := all[i].measure(ctx, byJob[j], each)
				if err != nil {
					return res, fmt.Errorf("%s: %w", all[i].name(), err)
				}
				for k, v := range figures {
					samples := res.samples[byJob[j][k]]
					samples[i] = append(samples[i], v)
				}
			}
		}
		slices.Reverse(order)
	}
	return res, nil
}

// launch runs a command that reports on the rows, and returns their figures.
func launch(ctx context.Context, rows []row, each time.Duration, env, argv []string) ([]float64, error) {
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
	var figures []float64
	for _, r := range rows {
		i := slices.IndexFunc(report.Figures, func(f benchjson.Figure) bool {
			return f.Benchmark == r.benchmark && f.Bytes == r.bytes && f.Goroutines == r.goroutines()
		})
		if i < 0 || report.Ranks != r.ranks {
			return nil, fmt.Errorf("asked for %q on %d ranks, and got:\n%s", r, r.ranks, out)
		}
		switch f := report.Figures[i]; {
		case r.timed:
			figures = append(figures, took.Seconds())
		case f.Unit == r.unit():
			figures = append(figures, f.Value)
		default:
			return nil, fmt.Errorf("asked for %q in %s, and got it in %s", r, r.unit(), f.Unit)
		}
	}
	return figures, nil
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
