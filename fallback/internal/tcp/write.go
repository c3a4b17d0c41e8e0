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
	// immediateSends is how many frames of a burst are written without delay: see [link.Burst].
	immediateSends = 2
)

// A writer is the sending state of a conn.
type writer struct {
	queue []byte // headers and copied payloads that have not been written yet

	// A large payload that is written from the engine's buffer, after queue.
	lent       []byte // the part that has not been written yet, or nil
	lentHeader link.Header
	lentSize   int

	blocked bool // the socket is full, and the poller watches it for room
	held    bool // the conn is in Link.holding
	burst   link.Burst

	// writeErr is set once a write has failed. The reader reports it, after it has
	// delivered what the peer sent before it went.
	writeErr error
}

// hasUnwritten reports whether any bytes wait for the socket.
func (w *writer) hasUnwritten() bool { return len(w.queue)+len(w.lent) > 0 }

// hasRoom reports whether the conn takes a frame with a payload of this size.
func (w *writer) hasRoom(size int) bool {
	return w.writeErr == nil && (!w.blocked || size <= copyLimit && w.lent == nil && len(w.queue) < queueLimit)
}

func (c *conn) Send(h link.Header, payload []byte, more bool) link.Result {
	large := len(payload) > copyLimit
	if !c.hasRoom(len(payload)) {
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
	case c.writeErr != nil:
		return link.Busy
	case c.lent != nil:
		return link.Later
	}
	return link.Sent
}

// SendPacked packs into memory that all conns share, so it queues what the socket does not
// take at once.
func (c *conn) SendPacked(h link.Header, payload link.Part, more bool) link.Result {
	if !c.hasRoom(payload.Len) {
		return link.Busy
	}
	if c.link.packed == nil {
		c.link.packed = make([]byte, frameSize)
	}
	if c.Send(h, payload.PackInto(c.link.packed), more) == link.Busy {
		return link.Busy
	}
	c.queue, c.lent = append(c.queue, c.lent...), nil
	return link.Sent
}

// hold leaves the queue for the next poll if this send is part of a burst, and reports
// whether it has.
func (c *conn) hold() bool {
	if !c.burst.Holds(c.link.polls, immediateSends) || len(c.queue) >= queueLimit {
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
	c.unanswered = 0
	if err != nil {
		c.writeErr = err
		c.queue, c.lent = nil, nil
	} else {
		fromQueue := min(n, len(c.queue))
		c.queue = c.queue[:copy(c.queue, c.queue[fromQueue:])]
		c.lent = c.lent[n-fromQueue:]
		if len(c.lent) == 0 {
			c.lent = nil
		}
	}
	if blocked := c.hasUnwritten(); blocked != c.blocked {
		c.blocked = blocked
		c.socket.pollForWrite(blocked)
	}
	return n > 0
}

// flush is write for use within a poll, where it may release a lent payload to the engine.
func (c *conn) flush() bool {
	if !c.hasUnwritten() {
		return false
	}
	wasLent := c.lent != nil
	worked := c.write()
	if wasLent && c.lent == nil && c.writeErr == nil {
		c.receiver.Released(c.lentHeader, c.lentSize)
	}
	return worked
}

func (c *conn) Drained() bool { return c.writeErr != nil || !c.hasUnwritten() && c.socket.drained() }
