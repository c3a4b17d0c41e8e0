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

// Limits implements [link.Conn]. A few frames cost less than a registration.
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
		return link.Busy
	}
	n.freeSlots, n.senders[slot], n.active = n.freeSlots[:last], p, true
	p.sends++
	return link.Sent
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

// check has the peer's mailbox read until it is empty. Events and frames do not
// pair up: one event may bring several frames, or none.
func (p *peer) check() {
	if p.state == connected && !p.ready {
		p.ready = true
		p.nic.ready.Push(p)
	}
}

// receive reads the mailboxes in turn. It does not pause when the engine would
// like, since a frame's credit returns only with the look for the next.
func (n *nic) receive() (worked bool) {
	for left := framesPerPoll; left > 0 && n.ready.Len() > 0; {
		p := n.ready.Pop()
		p.ready = false
		for turn := credits; p.state == connected && p.deliver(); {
			worked = true
			left--
			if turn--; turn == 0 {
				p.check()
				break
			}
		}
	}
	return worked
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
		p.state = garbled
		return false
	}
	p.heard = true
	h := link.Header{Word: binary.LittleEndian.Uint64(b), ID: binary.LittleEndian.Uint64(b[8:])}
	p.receiver.Deliver(h, m.Bytes(headerSize + int(length))[headerSize:])
	return true
}
