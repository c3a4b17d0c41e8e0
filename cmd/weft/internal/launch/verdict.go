package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// flushLimit is how long a job that was told to end waits for a reader that is
// not taking its output.
const flushLimit = time.Second

// A verdict is what Run returns, and reports.
type verdict struct {
	status int
	report string
	err    error
}

// finish delivers the rest of the output and the report.
func (j *job) finish(ctx context.Context) (int, error) {
	var v verdict
	if j.verdict != nil {
		v = *j.verdict
	} else if f, ok := j.failures.cause(); ok {
		v.status = f.status
		if !j.spec.KeepGoing {
			v.report = f.String()
		}
	}
	if w := j.watcher.trace; w != nil {
		warning, err := w.Close()
		if warning != "" {
			j.output.report(warning)
		}
		if err != nil {
			v.status, v.err = cmp.Or(v.status, 1), cmp.Or(v.err, fmt.Errorf("writing the trace: %w", err))
		}
	}
	flushed := j.output.close(v.report)

	var limit <-chan time.Time
	if j.interrupted != nil || v.status == StatusTimeout {
		limit = time.After(flushLimit)
	}
	for canceled := ctx.Done(); ; {
		select {
		case <-flushed:
			if err := j.output.err(); err != nil && v.status == 0 {
				v = outputVerdict(err)
			}
			return v.status, v.err
		case <-canceled:
			canceled, limit = nil, time.After(flushLimit)
		case sig := <-j.spec.Signals:
			if asksToEnd(sig) && limit == nil {
				limit = time.After(flushLimit)
			}
			followSignal(sig)
		case <-limit:
			// Output is lost, so this is no success. The reader may be that of
			// Stderr, where it would be no use to explain.
			return cmp.Or(v.status, 1), v.err
		}
	}
}

func outputVerdict(err error) verdict {
	if errors.Is(err, errBrokenPipe) {
		return verdict{status: StatusBrokenPipe}
	}
	return verdict{status: 1, err: fmt.Errorf("writing the job's output: %w", err)}
}
