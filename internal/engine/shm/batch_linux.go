package shm

// A receiver that keeps up with a burst polls the line that the sender writes next, and its
// processor prefetches the lines after that. Those lines then cross between the cores twice
// for each frame. So all but the first long frames of a burst go in batches. The sender
// publishes the first record of a batch last, and until then the receiver reads none of it.

import "github.com/weft-hpc/weft/internal/engine/link"

const (
	// A batch is published once it has this many lines, or at the next poll.
	batchLines = 8 << 10 / lineSize
	// promptFrames is how many of a burst go at once: see [link.Burst].
	promptFrames = 8
)

// A batch is the part of a conn that holds records back.
type batch struct {
	burst    link.Burst
	first    draft // its record is nil unless a batch is under way
	batching bool  // the conn is in link.batching
}

// hold adds a record to the batch, and reports whether it is still held.
func (c *conn) hold(d draft) bool {
	if c.first.record == nil {
		c.first = d
	} else {
		d.publish()
	}
	if !c.batching {
		c.batching = true
		c.link.batching = append(c.link.batching, c)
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

// endBatches publishes every batch, at the start of a poll.
func (l *Link) endBatches() {
	for _, c := range l.batching {
		c.batching = false
		if c.first.record != nil && !c.closed {
			c.endBatch()
			c.fence.StoreLoad()
			c.notifyPeer()
		}
	}
	l.batching = l.batching[:0]
}
