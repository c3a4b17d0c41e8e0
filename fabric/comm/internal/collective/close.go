package collective

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
)

// CloseHandshakeLocked is the collective part of Close, for [core.Config]. It is among the world's
// members, or those of them that Shrink has kept:
//
//  1. Waves, until every rank is here and no handler has work. A rank then
//     shuts the job, and discards what arrives. A rank with no handlers does so at once,
//     which frees any peer that is blocked in sending to it.
//  2. Each rank waits for its matched receives, and flushes all that it has sent.
//  3. A barrier, after which no rank needs anything of another.
//
// One rank's flush may make another discard a message after its own flush, and report that. So if
// any send is unfinished, steps 2 and 3 are taken twice. The failure of any rank ends the handshake.
func CloseHandshakeLocked(ctx context.Context, j *core.Job) error {
	world := j.World()
	x := stateKey.Get(world).feature.startClose(ctx)
	recovery.BeginCloseLocked(j, x)
	hasHandlers := world.LeaveLocked()
	if !hasHandlers && !x.Failed() {
		j.ShutLocked()
	}
	totals := x.AwaitTermination(world.FeaturesIdleLocked, world.CountsLocked, j.ShutLocked)
	if x.err != nil && ctx.Err() == nil {
		j.LeaveEarlyLocked()
		x.Override(recovery.SettleLocked(ctx, j))
	}
	if x.err != nil {
		return x.err
	}
	j.MarkAllShutLocked()

	// A Destroy that some member never called would wait for ever.
	for other := range stateKey.All(j) {
		if other.teardown != nil && other.teardown != x {
			other.teardown.Abort(errs.ErrJobClosed)
		}
	}
	x.flushAndMeet(j)
	if totals.Held > 0 {
		x.flushAndMeet(j)
	}
	return x.err
}

// flushAndMeet is steps 2 and 3.
func (x *Exchange) flushAndMeet(j *core.Job) {
	if x.Failed() {
		return
	}
	flush := j.Worker().NewOperation(core.Call{})
	flush.Peer, flush.Then = fabric.AllPeers, x.flushedForClose
	flush.Flush(&x.active)
	x.Wait()
	x.WaitUntil(j.IdleLocked)

	x.sumCounts() // unlike Barrier, it needs only the waves' connections
}

// startClose returns the exchange for Close.
func (f *feature) startClose(ctx context.Context) *Exchange {
	world := f.job.World()
	s := stateKey.Get(world)
	if f.survivors.Size() < world.Size() {
		s = &teamState{feature: f, team: f.job.SubsetLocked(f.survivors), worker: s.worker, scratchLimit: s.scratchLimit}
	}
	f.closing = s.startTeardown(ctx)
	for _, rank := range world.FailedLocked() {
		f.abortCloseIfItNeeds(f.job.ReportedFailureLocked(rank))
	}
	return f.closing
}

func (f *feature) abortCloseIfItNeeds(failed *fabric.PeerError) {
	if _, needed := f.survivors.RankOf(failed.Rank); needed && f.closing != nil {
		f.closing.Abort(failed)
	}
}

// flushedForClose overlooks the failure of a rank that Shrink has left out.
func (x *Exchange) flushedForClose(op *core.Operation) {
	if failed := deathIn(op.Err); failed != nil {
		if _, needed := x.state.team.RankOf(failed.Rank); !needed {
			op.Err = nil
		}
	}
	x.transferDone(op)
}

// narrowSurvivors follows a Shrink. Close can do without the ranks that it has left out, if all the
// rest know of it, as they do if the parent had them all.
func (f *feature) narrowSurvivors(parent *core.Team, kept rankmap.Map) {
	var survivors []int
	for i := range f.survivors.Size() {
		jobRank := f.survivors.JobRank(i)
		if _, isMember := parent.RankOf(jobRank); !isMember {
			return
		}
		if _, isKept := kept.RankOf(jobRank); isKept {
			survivors = append(survivors, jobRank)
		}
	}
	if f.closing == nil {
		f.survivors = rankmap.New(survivors)
	}
}
