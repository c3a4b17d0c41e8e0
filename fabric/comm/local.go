package comm

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/diag"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

const maxLocalRanks = 1 << 20

// Local runs a job of n ranks as goroutines of this process, and returns when
// all have ended. It is the way to test a parallel program with go test. It
// takes any fabric, and by default loopback, on which the race detector sees
// each send happen before its receive. Collectives are always checked.
//
// A body's error, panic, [runtime.Goexit] or [Job.Abort] cancels the context of
// the others, and the first of them is Local's error, which names the rank.
// The process lives on. The most ranks that it takes is 1,048,576.
//
// SIGQUIT prints what every rank is doing, as it does under a launcher. So does
// WEFT_TIMEOUT, and Local then fails with [context.DeadlineExceeded].
//
// The ranks share the process's global variables. To make one die as far as the
// others can tell, have it call [Job.Close] with a context that has ended, and
// return nil.
func Local(ctx context.Context, n int, body Body, opts ...Option) error {
	given, err := configure(opts, "loopback")
	if err != nil {
		return fmt.Errorf("local: %w", err)
	}
	cfg := &given.core
	switch {
	case given.allgather != nil:
		err = errs.Invalidf("WithAllgather is only for Init and Main")
	case n < 1 || n > maxLocalRanks:
		err = errs.Invalidf("%d ranks; there must be 1 to %d", n, maxLocalRanks)
	case cfg.Hosts != nil && len(cfg.Hosts) != n:
		err = errs.Invalidf("WithHosts has %d entries for %d ranks", len(cfg.Hosts), n)
	case body == nil:
		err = errNilBody
	default:
		err = errs.CheckContext(ctx)
	}
	if err != nil {
		return fmt.Errorf("local: %w", err)
	}
	cfg.Settings.Check = true
	warnOfUnknownSettings(cfg.Logger)
	watch := diag.StartWatch(cfg, true)
	defer watch.Stop()
	return core.RunLocal(ctx, cfg, n, func(ctx context.Context, world *core.Team) error {
		if err := watch.Join(ctx, world.Job()); err != nil {
			return fmt.Errorf("init: %w", err)
		}
		return body(ctx, (*Team)(world))
	})
}
