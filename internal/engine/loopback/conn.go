package loopback

import (
	"slices"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// A conn belongs to the goroutine that drives its link.
type conn struct {
	link, peer *Link
	receiver   link.Receiver
	closed     bool
}

func (c *conn) Limits() link.Limits {
	return link.Limits{Name: "loopback", Copied: frameSize, Frame: frameSize, Push: frameSize, Fragment: frameSize, Window: inboxSize}
}

func (c *conn) Send(h link.Header, payload []byte, _ bool) link.Result {
	return c.send(h, len(payload), func(place []byte) { copy(place, payload) })
}

func (c *conn) SendPacked(h link.Header, payload link.Part, _ bool) link.Result {
	return c.send(h, payload.Len, func(place []byte) { payload.PackInto(place) })
}

// send adds a frame to the peer's inbox, and has fill write its n bytes there.
func (c *conn) send(h link.Header, n int, fill func(place []byte)) link.Result {
	to := c.peer
	to.mu.Lock()
	start := len(to.inbox.bytes)
	// A closed peer counts as busy, until our poll reads its hang-up and reports the failure.
	if to.closed || start+frameCost*len(to.inbox.frames) >= inboxSize {
		to.blocked[c.link] = true
		to.mu.Unlock()
		return link.Busy
	}
	to.inbox.bytes = slices.Grow(to.inbox.bytes, n)[:start+n]
	fill(to.inbox.bytes[start:])
	to.pushAndUnlock(frame{from: c.link, header: h, start: start, end: start + n})
	return link.Sent
}

func (c *conn) Drained() bool { return true }

func (c *conn) Close() {
	if c.closed {
		return
	}
	c.closed = true
	c.link.exposed.withdrawAll(c)
	c.peer.signal(c.link, eventHangUp)
}
