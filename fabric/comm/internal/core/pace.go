package core

// A collective that only sends, as the root's part in a broadcast does, can run any distance
// ahead of a member that is late. The engine's flow control bounds what that member then
// holds, but a vendor's library may have none. There, a collective's send is now and then
// synchronous. Its sender goes on only once the member has received it, and with it all the
// team's earlier messages, since a member receives those in order.
//
// The program's own sends cannot be paced so, because it may receive them in any order.

import "github.com/weft-hpc/weft/fabric"

const (
	// The bounds on an allowance, as in the engine. A smaller one would cost a round trip
	// for every few messages.
	minAllowance, maxAllowance = 128 << 10, 4 << 20

	// unmatchedOverhead is about what a library keeps for a message, besides its data.
	unmatchedOverhead = 256
)

// A pacer keeps collectives within WEFT_UNMATCHED_LIMIT. The worker's lock guards it.
type pacer struct {
	allowance int         // this rank's share of each peer's limit
	spent     map[int]int // since the last synchronous send, by job rank
}

// newPacer returns nil for a fabric that states its own bound on unmatched messages.
func newPacer(j *Job, info fabric.Info) *pacer {
	if info.EagerLimit >= 0 {
		return nil
	}
	return &pacer{min(max(j.Settings().UnmatchedLimit/j.size, minAllowance), maxAllowance), map[int]int{}}
}

// pace accounts for a send that is about to start, and may make it synchronous.
func (p *pacer) pace(op *fabric.Op) {
	spent := p.spent[op.Peer] + unmatchedOverhead + len(op.Buf)
	if spent > p.allowance {
		op.Flags |= fabric.Sync
		spent = 0
	}
	p.spent[op.Peer] = spent
}
