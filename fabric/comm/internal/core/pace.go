package core

// A collective that only sends, as the root's part in a broadcast does, can run any distance
// ahead of a member that is late. The engine's flow control bounds what that member then
// holds, but a vendor's library may have none. There, a collective's send is now and then
// synchronous. Once the member has received it, it has all the team's earlier messages too,
// since it receives those in order.
//
// Half way through an allowance, that send is a checkpoint: it goes from a copy, and nobody
// waits for it. So a collective waits only for a member that has fallen behind.
//
// The program's own sends cannot be paced so, because it may receive them in any order.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

const (
	// The bounds on an allowance, as in the engine. A smaller one would cost a round trip
	// for every few messages.
	minAllowance, maxAllowance = 128 << 10, 4 << 20

	// unmatchedOverhead is about what a library keeps for a message, besides its data.
	unmatchedOverhead = 256

	// maxCheckpoint is the longest message that is worth copying. A library is likely to
	// have a longer one wait for its receive anyway.
	maxCheckpoint = 16 << 10
)

// A pacer keeps collectives within WEFT_UNMATCHED_LIMIT. The worker's lock guards it.
type pacer struct {
	allowance int              // this rank's share of each peer's limit
	accounts  map[int]account  // by job rank
	reached   func(*Operation) // a method value, made once
}

// An account is how much of the allowance a peer may be holding.
type account struct {
	spent    int
	covered  int  // the part of that which the checkpoint will return
	checking bool // a checkpoint is on its way
}

// newPacer returns nil for a fabric that states its own bound on unmatched messages.
func newPacer(j *Job, info fabric.Info) *pacer {
	if info.EagerLimit >= 0 {
		return nil
	}
	allowance := min(max(j.Settings().UnmatchedLimit/j.size, minAllowance), maxAllowance)
	p := &pacer{allowance: allowance, accounts: map[int]account{}}
	p.reached = p.checkpointReached
	return p
}

// pace accounts for a send that is about to start, and may make it synchronous. It reports
// whether it has sent a checkpoint in its place.
func (p *pacer) pace(op *Operation) (sent bool) {
	a := p.accounts[op.Peer]
	a.spent += unmatchedOverhead + op.BufferSize()
	switch {
	case a.spent > p.allowance:
		op.Flags |= fabric.Sync
		a.spent, a.covered = 0, 0
	case a.spent > p.allowance/2 && !a.checking && suitsCheckpoint(op):
		a.covered, a.checking, sent = a.spent, true, true
	}
	p.accounts[op.Peer] = a
	if sent {
		p.sendCheckpoint(op)
	}
	return sent
}

// suitsCheckpoint is false for a send to a failed peer, since the collective needs its error.
func suitsCheckpoint(op *Operation) bool {
	return !op.lendsView && len(op.Buf) <= maxCheckpoint && op.worker.job.failed[op.Peer] == nil
}

func (p *pacer) sendCheckpoint(of *Operation) {
	w := of.worker
	op := w.NewOperation(Call{})
	op.Envelope, op.Flags, op.Then = of.Envelope, fabric.Sync, p.reached
	if len(of.Buf) > 0 {
		op.Staging = bufpool.Copy(of.Buf)
		op.Buf = op.Staging.Bytes
	}
	op.Send(&w.Background)
}

// checkpointReached also follows a failure of the peer, which the next send to it reports.
func (p *pacer) checkpointReached(op *Operation) {
	a := p.accounts[op.Peer]
	p.accounts[op.Peer] = account{spent: a.spent - a.covered}
	op.Free()
}
