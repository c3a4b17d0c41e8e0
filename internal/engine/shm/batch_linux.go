package shm

// A receiver that keeps up with a stream polls the line that the sender writes next, and
// its processor fetches the lines after that. Each frame then waits for those to cross
// twice. So the tail of a burst of long frames goes in batches. The first record of each
// is filled but not stamped, which keeps the receiver from the others until it is.

import "github.com/weft-hpc/weft/internal/engine/link"

const (
	// A batch is released once it has this many lines, or at the next poll.
	batchLines = 8 << 10 / lineSize
	// promptFrames is how many of a burst go at once: see [link.Burst].
	promptFrames = 8
)

// A batch is the part of a conn that holds records back.
type batch struct {
	burst   link.Burst
	first   draft // its record is nil unless a batch is under way
	holding bool  // the conn is in link.holding
}

// hold adds a record to the batch, and reports whether it is still held.
func (c *conn) hold(d draft) bool {
	if c.first.record != nil {
		d.publish()
	} else if c.first = d; !c.holding {
		c.holding = true
		c.link.holding = append(c.link.holding, c)
	}
	if c.out.next-c.first.position() < batchLines {
		return true
	}
	c.endBatch()
	return false
}

// endBatch lets the receiver have the batch, if there is one.
func (c *conn) endBatch() {
	if c.first.record != nil {
		c.first.publish()
		c.first.record = nil
	}
}

// endBatches releases what the conns were holding for this poll.
func (l *Link) endBatches() {
	for _, c := range l.holding {
		if c.holding = false; c.first.record != nil && !c.closed {
			c.endBatch()
			c.fence.StoreLoad()
			c.announce()
		}
	}
	l.holding = l.holding[:0]
}
