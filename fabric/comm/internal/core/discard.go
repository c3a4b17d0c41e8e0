package core

// What Close does with messages and requests that the program has left unfinished.
//
// To the fabric, a discarded message has been received, so its send succeeds. The sender
// should get an error instead. So a closing rank holds back the results of its unfinished
// sends, and each receiver reports what it discards:
//
//	discarded  →   to the sender; the Header is the message's context, 0, tag and size

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// maxReportedDiscards is how many discarded messages a closing rank reports to
// their senders. The senders of any more see success, as after Message.Discard.
const maxReportedDiscards = 1024

// The worker's lock guards a closingState.
type closingState struct {
	discards     int    // messages that this rank has discarded
	firstDiscard string // describes the first of those

	held            []*Operation           // sends that were unfinished when the job shut, oldest first
	discardedByPeer map[fabric.Message]int // how many of this rank's sends, by envelope and size
	failed          waits.List             // the program's operations that Close has failed
}

// reportDiscardLocked follows the discarding of one of the program's messages. Its team
// may be nil.
func (j *Job) reportDiscardLocked(t *Team, m fabric.Message) {
	if j.state < JobShut {
		return // Destroy has discarded it, and its sender succeeds
	}
	if t != nil && t.ended != nil {
		return // the program has given it up
	}
	c := &j.closing
	c.discards++
	if c.discards == 1 {
		c.firstDiscard = DescribeMessage(t, m)
	}
	h := Header{uint64(m.Context), 0, uint64(m.Tag), uint64(m.Size)}
	if m.Peer == j.rank {
		j.receiveDiscardedLocked(j.rank, h, nil)
	} else if c.discards <= maxReportedDiscards {
		// With Sync, Close's flush waits until the sender has read the report.
		j.worker.SendControl(m.Peer, controlDiscarded, h, nil, fabric.Sync)
	}
}

func (j *Job) receiveDiscardedLocked(from int, h Header, _ []byte) bool {
	if j.state == JobOpen {
		return true // no send is held yet
	}
	c := &j.closing
	if c.discardedByPeer == nil {
		c.discardedByPeer = make(map[fabric.Message]int)
	}
	sent := fabric.Envelope{Peer: from, Context: uint16(h[0]), Tag: int(h[2])}
	c.discardedByPeer[fabric.Message{Envelope: sent, Size: int(h[3])}]++
	return true
}

// holdSends keeps back the results of a team's unfinished sends.
func (c *closingState) holdSends(t *Team) {
	for op := range t.active.All() {
		if op.Call.Verb == VerbSend && op.ending != revoked {
			op.ending = held
			c.held = append(c.held, op)
		}
	}
}

// finishHeldSends gives the held sends their results. Messages match in order, so of the
// sends with one envelope and size, the discarded ones are the last to have started.
func (c *closingState) finishHeldSends() {
	for _, op := range slices.Backward(c.held) {
		m := fabric.Message{Envelope: op.Envelope, Size: op.BufferSize()}
		if c.discardedByPeer[m] > 0 && op.Err == nil {
			c.discardedByPeer[m]--
			c.failed.Add(1, op.Call.String)
			op.Err = fmt.Errorf("%w, and the message was never received", errs.ErrJobClosed)
		}
		op.ending = usual
		op.Finish()
	}
	c.held = nil
}

// warn tells the user what an orderly Close found unfinished.
func (c *closingState) warn(logger *slog.Logger) {
	if c.discards > 0 {
		logger.Warn("Close discarded messages that were never received", "count", c.discards, "first", c.firstDiscard)
	}
	if count := len(c.failed.Items) + c.failed.More; count > 0 {
		logger.Warn("Close ended requests that had not finished", "count", count, "requests", c.failed.String())
	}
}
