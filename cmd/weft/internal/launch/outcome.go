package launch

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// flushLimit is how long a job that was told to end waits for a reader that is
// not taking its output.
const flushLimit = time.Second

// An outcome is how a job ended: what Run returns, and its last line on Stderr.
type outcome struct {
	status int
	report string
	err    error
}

// finish decides the outcome, and delivers the rest of the output and the last report.
func (j *job) finish() (int, error) {
	var out outcome
	if j.outcome != nil {
		out = *j.outcome
	} else if f, ok := j.failures.cause(); ok {
		out.status = f.status
		if !j.spec.KeepGoing {
			out.report = f.String()
		}
	}
	if err := j.finishTrace(); err != nil {
		out.status, out.err = cmp.Or(out.status, 1), cmp.Or(out.err, fmt.Errorf("writing the trace: %w", err))
	}
	flushed := j.output.close(out.report)

	var limit <-chan time.Time
	if j.interrupted != nil || out.status == StatusTimeout {
		limit = time.After(flushLimit)
	}
	for {
		select {
		case <-flushed:
			if err := j.output.err(); err != nil && out.status == 0 {
				out = outputOutcome(err)
			}
			return out.status, out.err
		case sig := <-j.spec.Signals:
			if asksToEnd(sig) && limit == nil {
				limit = time.After(flushLimit)
			}
			suspendWithRanks(sig)
		case <-limit:
			// Output is lost, so this is no success. The launcher prints no message
			// about that, since Stderr may be the file that is stuck.
			return cmp.Or(out.status, 1), out.err
		}
	}
}

func outputOutcome(err error) outcome {
	if errors.Is(err, errBrokenPipe) {
		return outcome{status: StatusBrokenPipe}
	}
	return outcome{status: 1, err: fmt.Errorf("writing the job's output: %w", err)}
}
