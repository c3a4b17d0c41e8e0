//go:build mxm && linux && cgo

package mxm

// An envelope's context is MXM's queue, and its source the connection. Its
// channel and tag share MXM's tag. The sender's rank also rides as immediate
// data, which saves mapping a connection back to it.

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

const channelShift = 24

func packTag(e fabric.Envelope) uint32 {
	return uint32(e.Channel)<<channelShift | uint32(e.Tag)&fabric.MaxTag
}

func envelopeOf(m libmxm.Message) fabric.Envelope {
	return fabric.Envelope{
		Peer: m.Source, Tag: int(m.Tag & fabric.MaxTag), Context: uint16(m.Queue), Channel: uint8(m.Tag >> channelShift),
	}
}

// selector translates what a receive or probe wants. It also returns the peer that is named, if any.
func (r *rank) selector(want fabric.Envelope) (s libmxm.Selector, p *peer) {
	s = libmxm.Selector{Queue: int(want.Context), Mask: math.MaxUint32}
	if want.Tag == fabric.AnyTag {
		s.Mask &^= fabric.MaxTag
	}
	s.Tag = packTag(want) & s.Mask
	if want.Peer != fabric.AnySource {
		p = r.watchedPeer(want.Peer)
		s.Conn = p.conns[libmxm.Messages]
	}
	return s, p
}

// Send implements [fabric.Fabric].
func (r *rank) Send(op *fabric.Op) bool {
	p := r.watchedPeer(op.Peer)
	if p.Err != nil {
		return refuse(op, p)
	}
	r.CountSend(op)
	p.used = true
	p.Sends.Issued++
	q := r.newRequest(kindSend, op, p)
	m := libmxm.Message{Queue: int(op.Context), Source: r.Config.Rank, Tag: packTag(op.Envelope)}
	if r.submitted(q, q.slot.Send(p.conns[libmxm.Messages], op.Buf, m, op.Flags)) {
		return true
	}
	q.Join(&p.Sends)
	return false
}

// Recv implements [fabric.Fabric].
func (r *rank) Recv(op *fabric.Op) bool {
	want, p := r.selector(op.Envelope)
	if p == nil || !p.Purged {
		return r.receive(op, p, want, 0)
	}
	if m, ok := r.lib.Probe(want, true); ok {
		return r.receive(op, p, want, m.Handle)
	}
	return refuse(op, p)
}

// RecvClaimed implements [fabric.Fabric].
func (r *rank) RecvClaimed(m fabric.Message, op *fabric.Op) bool {
	delete(r.claimed, m.Handle)
	want, p := r.selector(m.Envelope)
	return r.receive(op, p, want, m.Handle)
}

func (r *rank) receive(op *fabric.Op, p *peer, want libmxm.Selector, claimed uintptr) (done bool) {
	r.ReadDisconnects()
	q := r.newRequest(kindRecv, op, p)
	if r.submitted(q, q.slot.Recv(op.Buf, want, claimed)) {
		return true
	}
	if len(r.FailedPeers) > 0 && r.purgedPeer(q) != nil {
		r.startGrace(q) // the rest of the message may never come
	}
	return false
}

// received gathers the results of a receive that has taken a message.
func (r *rank) received(q *request, status libmxm.Status) error {
	m, op := q.slot.Received(), q.Op
	op.Envelope, op.Size = envelopeOf(m), m.Length
	if !r.isFrom(m, q.peer) {
		return r.RejectSource(op)
	}
	p := r.watchedPeer(m.Source)
	p.used = true
	switch {
	case status == libmxm.Truncated:
		return fabric.ErrTruncated
	case p.Reason == liveness.Abandoned && m.Length > libmxm.InlineSize:
		// MXM may have read it from a buffer that the peer, whose process
		// lives on, has since used for something else.
		return p.Err
	}
	q.slot.Collect(op.Buf, m.Length)
	return nil
}

// Probe implements [fabric.Fabric].
func (r *rank) Probe(want fabric.Envelope) (fabric.Message, bool) { return r.probe(want, false) }

// Claim implements [fabric.Fabric]. The data stays where it is until it is received.
func (r *rank) Claim(want fabric.Envelope) (fabric.Message, bool) {
	m, ok := r.probe(want, true)
	if ok {
		r.claimed[m.Handle] = m
	}
	return m, ok
}

func (r *rank) probe(want fabric.Envelope, claim bool) (fabric.Message, bool) {
	s, p := r.selector(want)
	m, ok := r.lib.Probe(s, claim)
	for ok && !r.isFrom(m, p) { // a probe cannot fail, so it passes over the message
		if !claim {
			m, _ = r.lib.Probe(s, true)
		}
		r.discardFrom(m, p)
		m, ok = r.lib.Probe(s, claim)
	}
	if !ok {
		r.emptyProbes.add(s)
		return fabric.Message{}, false
	}
	return fabric.Message{Envelope: envelopeOf(m), Size: m.Length, Handle: m.Handle}, true
}

// Cancel implements [fabric.Fabric]. It withdraws only a receive, since MXM does
// not promise that a canceled send has left no envelope with the peer.
func (r *rank) Cancel(op *fabric.Op) bool {
	q := r.requests.Find(op.Handle)
	if q == nil || q.Op != op || q.kind != kindRecv || !q.slot.CancelRecv() {
		return false
	}
	r.recycle(q)
	return true
}
