package tcp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/network"
)

const (
	// readsPerPoll bounds the time that one connection takes of a poll.
	readsPerPoll = 4
	// peekSize limits the read after a payload that was read in place. The next payload
	// is probably large too, and any of it that goes to the staging buffer is copied twice.
	peekSize = 1 << 10
	// minStreamReads is more reads than a request and its control frames take.
	minStreamReads = 4
)

// A reader is the receiving state of a conn.
type reader struct {
	partial []byte // the start of a frame, kept between reads

	// A payload that is being read in place, into the buffer from [link.Receiver.Landing].
	landing       []byte // nil if there is none
	landed        int    // how many bytes of it have been read
	landingHeader link.Header

	// A long fragment that has no landing is delivered in parts, as they are read.
	undelivered   int // bytes of it that are still to come
	dividedHeader link.Header

	peek       bool // the next read is of peekSize
	unanswered uint // reads into the staging buffer that have found something, since the last write
}

// isStreamedTo reports whether the peer is likely to be writing, and not waiting for an answer.
func (r *reader) isStreamedTo() bool { return r.landing != nil || r.unanswered >= minStreamReads }

// receive reads and delivers, and reports whether there was anything.
func (c *conn) receive() (worked bool) {
	for range readsPerPoll {
		if c.closed {
			break
		}
		var (
			n     int
			again bool
			err   error
		)
		if c.landing != nil {
			n, again, err = c.readLanding()
		} else {
			n, again, err = c.readStaged()
		}
		if err != nil {
			c.fail(c.explain(err))
			return true
		}
		worked = worked || n > 0
		if !again {
			break
		}
	}
	return worked
}

// explain returns the cause of a read's error.
func (c *conn) explain(err error) error {
	if errors.Is(err, io.EOF) {
		// The kernel reports an error once. After a write has taken it, a read
		// finds only the end.
		err = cmp.Or(c.writeErr, network.ErrHungUp)
	}
	if errors.Is(err, syscall.ETIMEDOUT) && c.keepalive.suggestsBlackHole() {
		return fmt.Errorf("%w: %w", err, errBlackHole)
	}
	return err
}

// readLanding reads more of the payload that is landing. Like readStaged, it
// reports whether another read is likely to find something.
func (c *conn) readLanding() (n int, again bool, err error) {
	n, err = c.socket.read(c.landing[c.landed:])
	c.landed += n
	if c.landed < len(c.landing) {
		return n, false, err
	}
	payload := c.landing
	c.landing, c.peek = nil, true
	return n, c.receiver.Deliver(c.landingHeader, payload), nil
}

// readStaged reads into the link's staging buffer, and delivers from there.
func (c *conn) readStaged() (n int, again bool, err error) {
	buf, kept := c.link.staging, len(c.partial)
	if c.peek {
		buf = buf[:kept+peekSize]
	}
	n, err = c.socket.read(buf[kept:])
	if n == 0 {
		return 0, false, err
	}
	copy(buf, c.partial)
	c.peek = false
	c.unanswered++
	rest, err := c.parse(buf[:kept+n])
	if c.closed || err != nil {
		return n, false, err
	}
	c.partial = append(c.partial[:0], rest...)
	return n, kept+n == len(buf) || c.landing != nil, nil
}

// parse delivers the whole frames in buf, and returns the incomplete frame at its end.
// If that frame can be read in place, or must be divided, parse starts that instead.
func (c *conn) parse(buf []byte) (rest []byte, err error) {
	buf = c.deliverPart(buf)
	for len(buf) >= headerSize && !c.closed {
		h := link.Header{Word: binary.LittleEndian.Uint64(buf), ID: binary.LittleEndian.Uint64(buf[8:])}
		length := binary.LittleEndian.Uint32(buf[16:])
		if length > fragmentSize {
			return nil, fmt.Errorf("protocol error: it sent a frame of %d bytes; the limit is %d", length, fragmentSize)
		}
		n := int(length)
		start := headerSize + paddingFor(n)
		if start > len(buf) {
			break
		}
		body := buf[start:]
		if n <= len(body) {
			c.receiver.Deliver(h, body[:n])
			buf = body[n:]
			continue
		}
		if place := c.receiver.Landing(h, n); place != nil {
			c.landing, c.landingHeader, c.landed = place, h, copy(place, body)
			return nil, nil
		}
		if n <= frameSize {
			break
		}
		if !c.receiver.IsFragment(h) {
			return nil, fmt.Errorf("protocol error: it sent a frame of %d bytes that was not asked for", n)
		}
		c.undelivered, c.dividedHeader = n, h
		return c.deliverPart(body), nil
	}
	return buf, nil
}

// deliverPart delivers what buf has of a fragment that is being divided, if any, and returns the rest of buf.
func (c *conn) deliverPart(buf []byte) (rest []byte) {
	n := min(c.undelivered, len(buf))
	if n > 0 {
		c.undelivered -= n
		c.receiver.Deliver(c.dividedHeader, buf[:n])
	}
	return buf[n:]
}
