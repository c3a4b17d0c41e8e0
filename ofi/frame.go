//go:build ofi && linux && cgo

package ofi

// A frame is one untagged message:
//
//	token:64 source:32 sequence:32 word:64 id:64 payload
//
// The provider matches a peer's messages to receives in order, but may complete them in any
// order. So each has a sequence number, and one that comes early is held until its turn.

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	headerSize = 32

	// frameSize, with the header, fits one packet of efa, and is an eager message for rxm and cxi.
	frameSize = 8 << 10

	// maxInject bounds what is injected, since a provider copies that once more.
	maxInject = 256

	// firstSequence is just below where the numbers wrap, so that every run tests that case.
	firstSequence = math.MaxUint32 - 100
)

// Limits implements [link.Conn]. Pushing a few frames costs less than a get's round trips.
func (p *peer) Limits() link.Limits {
	return link.Limits{Name: "ofi", Copied: frameSize, Frame: frameSize, Push: 4 * frameSize, Fragment: frameSize, Window: 1 << 20, Bundle: 2 << 10}
}

// Send implements [link.Conn].
func (p *peer) Send(h link.Header, payload []byte, _ bool) link.Result {
	if p.err == nil && (p.greeted || p.greet()) && p.sendFrame(h, payload) {
		return link.Sent
	}
	return link.Busy
}

// SendPacked implements [link.Conn]. It packs into the slot that sendFrame will use, which
// leaves that nothing to copy.
func (p *peer) SendPacked(h link.Header, payload link.Part, more bool) link.Result {
	if p.err != nil || !p.greeted && !p.greet() {
		return link.Busy
	}
	s := p.nextSlot(maxFrameSlots)
	if s == nil {
		return link.Busy
	}
	return p.Send(h, payload.PackInto(s.Bytes[headerSize:]), more)
}

// sendFrame reports whether the provider has taken the frame.
func (p *peer) sendFrame(h link.Header, payload []byte) bool {
	n := p.nic
	s := p.nextSlot(maxFrameSlots)
	if s == nil {
		return false
	}
	b := s.Bytes[:headerSize+len(payload)]
	binary.LittleEndian.PutUint64(b, p.contact.token)
	binary.LittleEndian.PutUint32(b[8:], uint32(n.cfg.Rank))
	binary.LittleEndian.PutUint32(b[12:], p.nextOut)
	binary.LittleEndian.PutUint64(b[16:], h.Word)
	binary.LittleEndian.PutUint64(b[24:], h.ID)
	copy(b[headerSize:], payload)

	closing := n.closing != nil
	if len(b) <= min(n.ep.InjectSize, maxInject) && !closing {
		if !p.accepted(n.ep.Inject(s.Slot, len(b), p.address)) {
			return false
		}
	} else {
		if !p.accepted(n.ep.Send(s.Slot, len(b), p.address, closing)) {
			return false
		}
		p.occupy(s)
	}
	p.nextOut++
	return true
}

// Drained implements [link.Conn]. An injected frame has no completion to wait for. But the engine
// asks only as it closes, and the frames that it sends then are confirmed.
func (p *peer) Drained() bool { return p.busySlots == 0 }

// receive delivers the frames that have arrived, until the engine asks for a pause.
func (n *nic) receive() (worked bool) {
	for more := true; more && n.arrived.Len() > 0; {
		c := n.arrived.Pop()
		more = n.onFrame(c.Slot.Bytes[:c.Length])
		n.ep.Repost(c.Slot)
		worked = true
	}
	return worked
}

// onFrame reports false if the engine has asked for a pause.
func (n *nic) onFrame(frame []byte) (more bool) {
	if len(frame) < headerSize || binary.LittleEndian.Uint64(frame) != n.contact.token {
		n.cfg.Logger.Info("dropped a message that is not from this job", "bytes", len(frame))
		return true
	}
	source, sequence := int(binary.LittleEndian.Uint32(frame[8:])), binary.LittleEndian.Uint32(frame[12:])
	if source >= n.cfg.Size || source == n.cfg.Rank {
		n.cfg.Logger.Error("dropped a message with a false source", "source", source)
		return true
	}
	p := n.peer(source)
	if sequence != p.nextIn {
		p.holdEarly(sequence, frame)
		return true
	}
	more = p.deliver(frame)
	for len(p.early) > 0 && p.early[p.nextIn] != nil {
		frame := p.early[p.nextIn]
		delete(p.early, p.nextIn)
		p.gapSince = time.Now()
		p.deliver(frame)
	}
	return more
}

// deliver passes on the peer's next frame.
func (p *peer) deliver(frame []byte) (more bool) {
	p.nextIn++
	switch {
	case p.state == closed:
	case !p.heard:
		p.heard = true
		p.onHello(frame[headerSize:])
	case p.state == connected:
		h := link.Header{Word: binary.LittleEndian.Uint64(frame[16:]), ID: binary.LittleEndian.Uint64(frame[24:])}
		return p.receiver.Deliver(h, frame[headerSize:])
	}
	return true
}

// holdEarly keeps a copy of a frame that has overtaken another.
func (p *peer) holdEarly(sequence uint32, frame []byte) {
	switch {
	case p.state == closed:
		return
	case int32(sequence-p.nextIn) < 0 || p.early[sequence] != nil:
		p.fail(fmt.Errorf("protocol error: its frame %d has come twice", sequence))
		return
	case p.early == nil:
		p.early, p.gapSince = map[uint32][]byte{}, time.Now()
		p.nic.gapped.Push(p)
	}
	p.early[sequence] = slices.Clone(frame)
}

// checkGaps fails a peer whose next frame is long overdue. rxm replaces a broken connection in
// silence, and what was injected on the old one is lost.
func (n *nic) checkGaps() {
	for range n.gapped.Len() {
		switch p := n.gapped.Pop(); {
		case len(p.early) == 0:
			p.early = nil
		case time.Since(p.gapSince) > n.set.PeerTimeout:
			p.fail(fmt.Errorf("provider %s has lost a frame from it: later ones have waited for WEFT_PEER_TIMEOUT", n.ep.Provider))
		default:
			n.gapped.Push(p)
		}
	}
}
