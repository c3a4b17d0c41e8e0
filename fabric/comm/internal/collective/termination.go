package collective

// Termination detection, for Quiesce, Destroy and Close. It goes in waves: each member
// waits until it is idle, and then all sum their counts. Posts are over when two waves in
// a row have the same totals, and those account for every post. With no posts, one wave
// shows it.

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

func addCounts(acc, in []core.Counts) {
	a, b := &acc[0], &in[0]
	a.Posted += b.Posted
	a.Handled += b.Handled
	a.Blocked += b.Blocked
	a.InTransit += b.InTransit
	a.Held += b.Held
	a.Open += b.Open
	a.Broken += b.Broken
}

// AwaitTermination runs waves until posts are over. It then calls shut, and goes on until
// no member is open and no message is in transit. It returns the last wave's totals.
func (x *Exchange) AwaitTermination(idle func() bool, count func() core.Counts, shut func()) core.Counts {
	var last core.Counts
	for x.WaitUntil(idle) {
		x.counts = count()
		x.sumCounts()
		if x.Failed() || x.endWave(&last, shut) {
			break
		}
	}
	return x.counts
}

func (x *Exchange) sumCounts() { allreduceValue(x, &x.counts, addCounts) }

// endWave compares a wave's totals with the last one's, and calls shut if posts are over. It
// reports whether no further wave is needed.
func (x *Exchange) endWave(last *core.Counts, shut func()) (over bool) {
	now := x.counts
	steady := now.Posted == last.Posted && now.Handled == last.Handled && now.Blocked == last.Blocked
	if steady && now.Posted == now.Handled+now.Blocked {
		shut()
		if now.Open == 0 && now.InTransit == 0 {
			return true
		}
	}
	*last = now
	if x.Member.Size == 1 {
		x.state.worker.Poll() // since the sum has waited for nobody, and so has not
	}
	return false
}

// startTeardown returns the exchange for Destroy or Close. It has a channel of
// its own, since it must work on a broken team.
func (s *teamState) startTeardown(ctx context.Context) *Exchange {
	x := s.newExchange(core.ChannelTeardown)
	x.ctx, x.signature, x.seq = ctx, SignatureOf(destroy), s.called-1
	s.teardown = x
	x.Abort(s.team.CheckAliveLocked(core.AnySource))
	if s.worker.Stopped() {
		x.Abort(errs.ErrJobClosed)
	}
	return x
}
