package tcp

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	// copyLimit is the largest payload that is copied next to its header. A
	// larger one is written from where it is.
	copyLimit = 8 << 10
	// queueLimit is how much may wait in a conn's own memory.
	queueLimit = 64 << 10
	// promptSends is how many frames of a burst go at once: see [link.Burst].
	promptSends = 2
)

type writer struct {
	queue []byte // framed, and not yet written

	// The rest of a payload that the engine has lent. It follows queue.
	lent       []byte
	lentHeader link.Header
	lentSize   int

	blocked bool // the socket has refused some of that
	broken  bool // a write has failed; reading will find the end
	held    bool // the conn is in link.holding

	burst link.Burst

	writeErr error // why it is broken
}

func (c *conn) Send(h link.Header, payload []byte, more bool) link.Result {
	large := len(payload) > copyLimit
	if c.broken || c.blocked && (large || c.lent != nil || len(c.queue) >= queueLimit) {
		return link.Busy
	}
	c.queue = binary.LittleEndian.AppendUint64(c.queue, h.Word)
	c.queue = binary.LittleEndian.AppendUint64(c.queue, h.ID)
	c.queue = binary.LittleEndian.AppendUint32(c.queue, uint32(len(payload)))
	if large {
		c.queue = append(c.queue, make([]byte, paddingFor(len(payload)))...)
		c.lent, c.lentHeader, c.lentSize = payload, h, len(payload)
	} else {
		c.queue = append(c.queue, payload...)
		if c.blocked || more && c.hold() {
			return link.Sent
		}
	}
	c.write()
	switch {
	case c.broken:
		return link.Busy
	case c.lent != nil:
		return link.Later
	}
	return link.Sent
}

// hold reports whether the queue is left for the next poll.
func (c *conn) hold() bool {
	if !c.burst.Holds(c.link.polls, promptSends) || len(c.queue) >= queueLimit {
		return false
	}
	if !c.held {
		c.held = true
		c.link.holding = append(c.link.holding, c)
	}
	return true
}

// write gives the socket what it will take, and reports whether it took any.
func (c *conn) write() bool {
	n, err := c.socket.write(c.queue, c.lent)
	if err != nil {
		// What the peer sent before it went must still be delivered, so the
		// failure is left for the reader to report.
		c.broken, c.writeErr, c.queue, c.lent = true, err, nil, nil
	} else {
		fromQueue := min(n, len(c.queue))
		c.queue = c.queue[:copy(c.queue, c.queue[fromQueue:])]
		if c.lent = c.lent[n-fromQueue:]; len(c.lent) == 0 {
			c.lent = nil
		}
	}
	if blocked := len(c.queue)+len(c.lent) > 0; blocked != c.blocked {
		c.blocked = blocked
		c.socket.awaitRoom(blocked)
	}
	return n > 0
}

// flush is write, from within a poll.
func (c *conn) flush() bool {
	if len(c.queue)+len(c.lent) == 0 {
		return false
	}
	borrowing := c.lent != nil
	worked := c.write()
	if borrowing && c.lent == nil && !c.broken {
		c.receiver.Released(c.lentHeader, c.lentSize)
	}
	return worked
}

func (c *conn) Drained() bool { return c.broken || len(c.queue)+len(c.lent) == 0 && c.socket.drained() }
