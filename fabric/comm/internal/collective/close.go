package collective

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// CloseHandshakeLocked is the collective part of Close, for [core.Config]:
//
//  1. Waves over the world, until every rank is here and no handler has work. A rank then
//     shuts the job, and discards what arrives. A rank with no handlers does so at once,
//     which frees any peer that is blocked in sending to it.
//  2. Each rank waits for its matched receives, and flushes all that it has sent.
//  3. A barrier, after which no rank needs anything of another.
func CloseHandshakeLocked(ctx context.Context, j *core.Job) error {
	world := j.World()
	s := stateKey.Get(world)
	x := s.startTeardown(ctx)
	hasHandlers := world.LeaveLocked()
	if !hasHandlers {
		j.ShutLocked()
	}
	x.AwaitTermination(world.FeaturesIdleLocked, world.CountsLocked, j.ShutLocked)
	if x.err != nil {
		return x.err
	}
	j.MarkAllShutLocked()

	// A Destroy that some member never called would wait for ever.
	for other := range stateKey.All(j) {
		if other != s && other.teardown != nil {
			other.teardown.Abort(errs.ErrJobClosed)
		}
	}
	flush := s.worker.NewOperation(core.Call{})
	flush.Peer, flush.Then = fabric.AllPeers, x.sendDone
	flush.Flush(&x.active)
	x.Wait()
	x.WaitUntil(j.IdleLocked)

	allreduceValue(x, &x.counts, sumCounts) // unlike Barrier, it needs only the waves' connections
	return x.err
}
