package comm

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Body is what each rank of a job runs.
type Body = func(ctx context.Context, world *Team) error

var errNilBody = errs.Invalidf("the body is nil")

// Main calls [Init], runs body, calls [Job.Close] and exits the process. If
// body returns an error, Main prints it and ends the whole job with status 1.
// A panic ends the job too, with its trace. A body that returns nil after a
// peer's death has dealt with it, and its rank exits with status 0. With no
// launcher to report it, a failure that the body cannot have dealt with is an
// error: a peer that is cut off, or one that fails after the body has returned.
//
// Main does not return, so the caller's deferred calls do not run. Nothing
// cancels the body's context: use [os/signal.NotifyContext] for that.
func Main(body Body, opts ...Option) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	job, err := Init(ctx, append(slices.Clip(opts), func(c *jobConfig) { c.core.Exits = true })...)
	if err != nil {
		fmt.Fprintf(os.Stderr, "weft: %v\n", err)
		os.Exit(1) //nolint:gocritic // nothing is left that the context could stop
	}
	job.core().RunAndExit(ctx, func() error {
		if body == nil {
			return errNilBody
		}
		return body(ctx, job.World())
	})
}
