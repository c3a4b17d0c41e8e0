package shm

import (
	"errors"
	"net"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

var (
	errHungUp  = errors.New("its connection closed")
	errTooLong = errors.New("protocol error: it sent a frame longer than the limit")
)

// A conn belongs to the goroutine that drives its link, once it is announced.
type conn struct {
	in, out  ring
	peerHome *home
	receiver link.Receiver

	link     *Link
	peer     int
	socket   *net.UnixConn
	segments []segment
	bell     uint8 // the peer's bit in our home
	peerBell uint8 // ours in the peer's

	hot     bool // it is in link.hot
	heard   bool // a frame has come since the link last cooled
	refused bool // it is in link.refused
	hungUp  bool
	touched byte // keeps the compiler from dropping a read
	closed  bool

	fence cacheline.Fence
	batch
	distance
	copier
}

func (c *conn) Limits() link.Limits {
	return link.Limits{
		Name: "shm", Copied: frameSize, Frame: frameSize, Fragment: frameSize, Window: 4 << 20,
		Push: 128 << 10, PushBurst: 64 << 10, Bundle: 4 << 10,
	}
}

func (c *conn) Send(h link.Header, payload []byte, more bool) link.Result {
	if !c.out.hasRoom(len(payload)) {
		if !c.refused {
			c.refused = true
			c.link.refused = append(c.link.refused, c)
		}
		return link.Busy
	}
	switch {
	case len(payload) > shortPayload:
		if held := c.writeLong(h, payload, more); held {
			return link.Sent
		}
	case more:
		c.endBatch()
		c.out.draftShort(h, payload).publish()
		c.fence.StoreLoad()
		c.answer = -1
	default:
		c.endBatch()
		if c.shorts++; c.shorts%shortPeriod == 0 {
			c.timeShort(h, payload)
		} else {
			c.out.draftShort(h, payload).publish()
			c.fence.StoreLoad()
		}
		c.answer = len(payload)
	}
	c.link.prefetchHint.Set(c.peer, c.out.upcoming(), c.answerLines())
	c.announce()
	return link.Sent
}

// announce makes sure that the peer will look at the ring. A fence comes between the
// last stamp and this.
func (c *conn) announce() {
	if c.out.control.cold.Load() {
		c.out.control.cold.Store(false)
		c.peerHome.bell.Or(1 << c.peerBell)
	}
	if c.peerHome.asleep.Load() {
		c.wakePeer()
	}
}

var wakeByte = []byte{0}

// wakePeer wakes the peer if it sleeps. That is one byte for each time that it
// arms, so the write cannot block.
func (c *conn) wakePeer() {
	if c.peerHome.asleep.Swap(false) {
		_, _ = c.socket.Write(wakeByte) // watch reports a peer that is gone
	}
}

// receive delivers from a ring that is ready.
func (c *conn) receive() (worked bool) {
	if c.closed {
		return false
	}
	c.heard = true
	if c.answer >= 0 && c.far.holds() {
		c.expectAnswer()
	}
	for left := recordsPerPoll; ; left-- {
		rec, n := c.in.read()
		if uint(n) > frameSize {
			c.fail(errTooLong)
			return true
		}
		if n > shortPayload { // these two lines can cross while the engine matches
			c.touched = rec.long[0] + byte(c.in.at(c.in.next).stamp.Load())
		}
		more := c.receiver.Deliver(rec.header, rec.payload(n))
		if !more || left == 1 || c.closed || !c.in.ready() {
			break
		}
		if c.in.mustRelease() {
			c.release()
		}
	}
	if c.in.mustRelease() {
		c.release()
	}
	return true
}

func (c *conn) release() {
	if c.in.release() {
		c.wakePeer()
	}
}

// watch turns bytes on the socket into wake-ups, until it closes.
func (c *conn) watch() {
	var buf [16]byte
	for {
		if _, err := c.socket.Read(buf[:]); err != nil {
			c.link.host.Post(c.end)
			return
		}
		c.link.host.Wake()
	}
}

// end runs once the socket has closed, at either side. Only here, outside any
// poll, is nothing still looking at the shared memory.
func (c *conn) end() {
	c.hungUp = true
	for !c.closed && c.in.ready() {
		c.receive()
	}
	if !c.closed {
		c.fail(errHungUp)
	}
	c.link.forget(c)
	c.unmap()
}

func (c *conn) unmap() {
	for _, s := range c.segments {
		s.Close()
	}
}

func (c *conn) fail(err error) {
	c.Close()
	c.link.host.Failed(c.peer, err)
}

func (c *conn) Drained() bool { return c.first.record == nil || c.closed }

func (c *conn) Close() {
	if !c.closed {
		c.closed = true
		c.out.control.closed.Store(true)
		c.abandonGets()
		c.socket.Close()
	}
}
