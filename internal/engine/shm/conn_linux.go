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

// A conn is the connection to one peer. Once the host has been told of it, it belongs to
// the goroutine that drives its link.
type conn struct {
	in, out     ring
	peerControl *controlPage
	receiver    link.Receiver

	link     *Link
	peer     int
	socket   *net.UnixConn
	socketFD int       // valid until Close, which alone closes the socket of a conn that is in use
	segments []segment // every mapping that the fields above point into
	bit      uint8     // the peer's bit in our doorbell
	peerBit  uint8     // our bit in the peer's

	polled    bool // it is in link.polled
	active    bool // a frame has come since the last shrinkPolled
	blocked   bool // it is in link.blocked
	readAhead byte // keeps the compiler from dropping receive's reads ahead
	closed    bool
	unhurried uint8 // counts calls of SendUnhurried

	fence cacheline.Fence
	batch
	tuning
	getter
}

func (c *conn) Limits() link.Limits {
	return link.Limits{
		Name: "shm", Copied: frameSize, Frame: frameSize, Fragment: frameSize, Window: 4 << 20,
		Push: 256 << 10, PushAlways: 128 << 10, PushBurst: 64 << 10, Bundle: 4 << 10,
	}
}

// HasRoomToPush implements [link.Pusher]. The RTS and each fragment take a line for their headers.
func (c *conn) HasRoomToPush(size int) bool { return c.out.hasRoom(size + (size/frameSize+1)*lineSize) }

func (c *conn) Send(h link.Header, payload []byte, more bool) link.Result {
	if !c.out.hasRoom(len(payload)) {
		return c.block()
	}
	switch {
	case len(payload) > shortPayload:
		held := c.writeLong(h, payload, more)
		if held {
			return link.Sent
		}
	case more:
		c.endBatch()
		c.out.draftShort(h, payload).publish()
		c.fence.StoreLoad()
		c.replySize = noReply
	case c.in.next == c.readBeforeSend: // nothing has come since the last such send
		c.endBatch()
		c.prefetchStream()
		c.out.draftShort(h, payload).publish()
		c.fence.StoreLoad()
		c.replySize = len(payload)
	default:
		c.endBatch()
		c.readBeforeSend = c.in.next
		c.shortWrites++
		if c.shortWrites%shortPeriod == 0 && c.link.cfg.CacheHints {
			c.timeShortWrite(h, payload)
		} else {
			c.out.draftShort(h, payload).publish()
			c.fence.StoreLoad()
		}
		c.replySize = len(payload)
	}
	c.link.hint.Set(c.peer, c.out.nextAddress(), c.replyLines())
	c.notifyPeer()
	return link.Sent
}

// SendPacked packs the payload where Send would copy it to, which leaves Send nothing to copy.
// There are two exceptions, which are packed beside the ring. A short payload would be written piecemeal
// to the line that the receiver polls, and a long one may gain by the way in which it is copied.
func (c *conn) SendPacked(h link.Header, payload link.Part, more bool) link.Result {
	if !c.out.hasRoom(payload.Len) {
		return c.block()
	}
	place := c.out.at(c.out.next).payload(payload.Len)
	if payload.Len <= shortPayload || c.link.cfg.CacheHints && c.packsAside(payload.Len) {
		place = c.link.packed[:]
	}
	return c.Send(h, payload.PackInto(place), more)
}

// block notes that the ring has no room, so that Arm asks to be woken when it has.
func (c *conn) block() link.Result {
	if !c.blocked {
		c.blocked = true
		c.link.blocked = append(c.link.blocked, c)
	}
	return link.Busy
}

// writeLong writes a payload that does not fit in its record's first line. It reports
// whether the record is held in a batch. If not, it has published it and passed a fence.
func (c *conn) writeLong(h link.Header, payload []byte, more bool) (held bool) {
	batched := more && c.burst.Holds(c.link.polls, promptFrames)
	d := c.out.draftLong(h, len(payload))
	if len(payload) >= cacheline.MinStreamed && c.link.cfg.CacheHints {
		c.writer.Copy(d.record.long[:], payload)
	} else {
		cacheline.Copy(d.record.long[:], payload)
	}
	if batched {
		held = c.hold(d)
	} else {
		d.publish()
		c.endBatch()
	}
	if !held {
		c.fence.StoreLoad()
	}

	// Prepare for another frame of the same size.
	c.replySize = noReply
	switch {
	case !c.link.cfg.CacheHints:
	case c.writer.Overwrites(len(payload)):
		c.replySize = unprefetched
	case batched: // the receiver may be polling its first line, but not the rest
		cacheline.PrefetchForWrite(c.out.nextAddress()+lineSize, int(linesFor(len(payload))))
	case more && c.burst.SeemsSingle(): // as in a halo exchange
		c.expectPayload(len(payload))
	case more: // the receiver is busy with this frame, so it is not polling for the next
		cacheline.PrefetchForWrite(c.out.nextAddress(), int(linesFor(len(payload))))
	default:
		c.replySize = len(payload)
		c.expectPayload(len(payload))
	}
	return held
}

// receive delivers frames from the ring, which must be ready, of a conn that is open.
func (c *conn) receive() {
	c.active = true
	c.noteArrival()
	for left := recordsPerPoll; ; left-- {
		rec, n := c.in.read()
		if uint(n) > frameSize {
			c.fail(errTooLong)
			return
		}
		if n > shortPayload && n < readAheadLimit { // these two lines can come from the sender's core while the engine matches
			c.readAhead = rec.long[0] + byte(c.in.at(c.in.next).flag.Load())
		} else if n >= readAheadLimit && c.far.Predicts() {
			cacheline.Prefetch(rec.address()+lineSize, min(n, maxPrefetchedFar)/lineSize)
		}
		more := c.receiver.Deliver(rec.header, rec.payload(n))
		if c.in.mustRelease() && c.in.release() {
			c.wakePeer()
		}
		if !more || left == 1 || c.closed || !c.in.ready() {
			return
		}
	}
}

// Take implements [link.Taker]. It leaves a frame of an impossible length for receive to report.
func (c *conn) Take(word, mask uint64, buf []byte, maySpin func() bool) (got uint64, n int, ok bool) {
	rec := c.in.at(c.in.next)
	flag := rec.flag.Load()
	if uint32(flag) != c.in.next && maySpin != nil && !c.link.hasWorkOfItsOwn() && maySpin() {
		flag = c.spinOn(rec)
	}
	if uint32(flag) != c.in.next || flag>>32 > uint64(min(len(buf), frameSize)) {
		return 0, 0, false
	}
	got, n = rec.header.Word, int(flag>>32)
	if (got^word)&mask != 0 {
		return 0, 0, false
	}
	link.CopyShort(buf, rec.payload(n))
	c.in.next += linesFor(n)
	c.active = true
	if c.in.mustRelease() && c.in.release() {
		c.wakePeer()
	}
	return got, n, true
}

// spinOn watches the next record for a moment, with the cache hints of a poll, and returns its flag.
func (c *conn) spinOn(rec *record) (flag uint64) {
	for range cacheline.SpinLooks {
		if c.polledLines > 0 {
			c.prefetchPayload()
		}
		cacheline.Pause()
		if flag = rec.flag.Load(); uint32(flag) == c.in.next {
			c.noteArrival()
			break
		}
	}
	return flag
}

// end follows the closing of the socket. It delivers what the peer had sent, and frees the
// shared memory. That is safe only here, because a posted task runs outside any poll.
func (c *conn) end() {
	c.hungUp = true
	for !c.closed && c.in.ready() {
		c.receive()
	}
	if !c.closed {
		c.fail(errHungUp)
	}
	l := c.link
	for _, list := range []*[]*conn{&l.conns[c.bit], &l.polled, &l.blocked, &l.batching, &l.getting, &l.assisting} {
		c.leave(list)
	}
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
		c.out.shared.closed.Store(true)
		c.in.shared.watched.Store(false) // a child between fork and exec may keep the socket open
		c.abandonGets()
		c.socket.Close()
	}
}
