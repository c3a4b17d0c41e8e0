//go:build ugni && linux && cgo

package ugni

// A frame is one short message. The library gives its receiver no length, so
// that is in the header:
//
//	word:64 id:64 length:64 payload

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	headerSize = 24

	// framesPerPoll bounds a poll, and with it the credit returns that wait in
	// the local queue.
	framesPerPoll = 256
)

// Limits implements [link.Conn]. Pushing a few frames costs less than registering the buffer.
func (p *peer) Limits() link.Limits {
	frame := p.nic.tune.frame
	return link.Limits{Name: "ugni", Copied: frame, Frame: frame, Push: 4 * frame, Fragment: frame, Window: 1 << 20}
}

// Send implements [link.Conn]. It copies the frame, since the library may read
// it again to retransmit it.
func (p *peer) Send(h link.Header, payload []byte, _ bool) link.Result {
	n := p.nic
	last := len(n.freeSlots) - 1
	if last < 0 || p.err != nil {
		return link.Busy
	}
	slot := n.freeSlots[last]
	b := n.domain.Outgoing(slot)
	binary.LittleEndian.PutUint64(b, h.Word)
	binary.LittleEndian.PutUint64(b[8:], h.ID)
	binary.LittleEndian.PutUint64(b[16:], uint64(len(payload)))
	sent, err := p.ep.Send(slot, headerSize+copy(b[headerSize:], payload))
	if err != nil {
		p.fail(err)
	}
	if !sent {
		n.starved = true
		return link.Busy
	}
	n.freeSlots, n.senders[slot] = n.freeSlots[:last], p
	n.backoff.Reset()
	p.sends++
	return link.Sent
}

// SendPacked implements [link.Conn]. It packs into the slot that Send will use, which leaves
// that nothing to copy.
func (p *peer) SendPacked(h link.Header, payload link.Part, more bool) link.Result {
	n := p.nic
	last := len(n.freeSlots) - 1
	if last < 0 || p.err != nil {
		return link.Busy
	}
	return p.Send(h, payload.PackInto(n.domain.Outgoing(n.freeSlots[last])[headerSize:]), more)
}

// sendEnded frees a slot. An error comes only after the library's own
// retransmissions, and leaves a gap in the frames.
func (n *nic) sendEnded(c gni.Completion) {
	slot := c.Slot
	if slot >= len(n.senders) || n.senders[slot] == nil {
		return // one of the library's own messages
	}
	p := n.senders[slot]
	n.freeSlots, n.senders[slot] = append(n.freeSlots, slot), nil
	p.sends--
	if c.Failed {
		p.fail(c.Err())
	}
}

// Drained implements [link.Conn].
func (p *peer) Drained() bool { return p.sends == 0 }

// markReadable has the peer's mailbox read until it is empty. Events and frames do not
// pair up: one event may bring several frames, or none.
func (p *peer) markReadable() {
	if p.state == connected && !p.readable {
		p.readable = true
		p.nic.readable.Push(p)
	}
}

// receive reads the mailboxes in turn. It ignores the engine's requests to pause, since the
// library returns a frame's credit only when it is asked for the next frame.
func (n *nic) receive() (worked bool) {
	left := framesPerPoll
	for left > 0 && n.readable.Len() > 0 {
		p := n.readable.Pop()
		p.readable = false
		frames := 0
		for frames < credits && p.state == connected && p.deliver() {
			frames++
		}
		if frames == credits { // its turn is over
			p.markReadable()
		}
		left -= frames
	}
	return left < framesPerPoll
}

// deliver hands the engine the next frame, and reports whether there was one.
func (p *peer) deliver() bool {
	m, ok, err := p.ep.Next()
	if err != nil {
		p.fail(err)
	}
	if !ok {
		return false
	}
	b := m.Bytes(headerSize)
	length := binary.LittleEndian.Uint64(b[16:])
	if length > uint64(p.nic.tune.frame) {
		p.fail(fmt.Errorf("protocol error: it sent a frame of %d bytes", length))
		p.state = corrupt
		return false
	}
	p.heard = true
	h := link.Header{Word: binary.LittleEndian.Uint64(b), ID: binary.LittleEndian.Uint64(b[8:])}
	p.receiver.Deliver(h, m.Bytes(headerSize + int(length))[headerSize:])
	return true
}
