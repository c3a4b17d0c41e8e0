//go:build ucx && linux && cgo

package ucx

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// UCX's 64-bit tag holds the whole envelope. From the top: context, channel, source and tag.
const (
	sourceShift  = 24
	channelShift = 46
	contextShift = 48

	tagBits    = fabric.MaxTag
	sourceBits = (fabric.MaxRanks - 1) << sourceShift
)

func packTag(e fabric.Envelope, source int) uint64 {
	return uint64(e.Context)<<contextShift | uint64(e.Channel)<<channelShift |
		uint64(source)<<sourceShift&sourceBits | uint64(e.Tag)&tagBits
}

func unpackTag(tag uint64) fabric.Envelope {
	return fabric.Envelope{
		Context: uint16(tag >> contextShift), Channel: uint8(tag >> channelShift % fabric.Channels),
		Peer: int(tag & sourceBits >> sourceShift), Tag: int(tag & tagBits),
	}
}

// selector returns the tag and mask for a receive or probe.
func selector(want fabric.Envelope) (tag, mask uint64) {
	mask = ^uint64(0)
	if want.Peer == fabric.AnySource {
		mask &^= sourceBits
	}
	if want.Tag == fabric.AnyTag {
		mask &^= tagBits
	}
	return packTag(want, want.Peer) & mask, mask
}

// Send implements [fabric.Fabric].
func (r *rank) Send(op *fabric.Op) bool {
	p := r.peer(op.Peer)
	if p.Err == nil {
		r.CountSend(op)
	}
	p.Sends.Issued++
	if fastpath.On && p.ready && p.Err == nil && p.Sends.Idle() && op.Flags&fabric.Sync == 0 &&
		p.ep.SendNow(op.Buf, packTag(op.Envelope, r.Config.Rank)) {
		op.Err = nil
		return true
	}
	q := r.newRequest(kindSend, op, p)
	if r.begin(q) {
		return true
	}
	q.Join(&p.Sends)
	return false
}

// source returns the peer that a selector names, if any. That also starts to
// connect to it, since a rank that waits for a peer must learn of its death.
func (r *rank) source(want fabric.Envelope) *peer {
	if want.Peer == fabric.AnySource {
		return nil
	}
	return r.peer(want.Peer)
}

// distant reports whether a source, which is nil for any, may be on another host.
func (r *rank) distant(source *peer) bool {
	return r.spansHosts && (source == nil || !source.onThisHost)
}

// Recv implements [fabric.Fabric].
func (r *rank) Recv(op *fabric.Op) bool {
	p := r.source(op.Envelope)
	overflows := false
	if !r.isPlain(&op.Envelope) {
		overflows = r.overflows(&op.Envelope)
		if overflows {
			r.claimUnmatched()
		}
		if m, ok := r.searchOverflow(&op.Envelope, true); ok {
			return r.RecvClaimed(m, op)
		}
	}
	if len(r.FailedPeers) > 0 && (p == nil || p.Purged) {
		// A message that is here may be the first part of one that a failed peer never
		// finished. Claiming it shows who sent it.
		if m, ok := r.Claim(op.Envelope); ok {
			return r.RecvClaimed(m, op)
		}
		if p != nil {
			op.Err = p.Err
			return true
		}
	}
	if overflows {
		r.overflow.post(op)
		return false
	}
	q := r.newRequest(kindRecv, op, p)
	tag, mask := selector(op.Envelope)
	if r.posted(q, q.slot.Recv(op.Buf, tag, mask, r.distant(p))) {
		return true
	}
	r.lists.add(q)
	return false
}

// RecvClaimed implements [fabric.Fabric].
func (r *rank) RecvClaimed(m fabric.Message, op *fabric.Op) bool {
	q := r.newRequest(kindRecv, op, r.peer(m.Peer))
	done := r.posted(q, q.slot.RecvClaimed(op.Buf, m.Handle, r.distant(q.peer)))
	if !done {
		r.awaitRest(q, q.peer)
	}
	return done
}

// awaitRest names the sender of a receive that has matched and waits for the rest of its data,
// so that purging the sender fails the receive. A sender that is purged already is purged again.
func (r *rank) awaitRest(q *request, sender *peer) {
	q.peer = sender
	if sender.Purged {
		r.ToPurge = append(r.ToPurge, &sender.Peer)
	}
}

// posted takes the status with which UCX has accepted a receive, and reports whether its Op
// has completed.
func (r *rank) posted(q *request, status ucp.Status) (done bool) {
	if status == ucp.InProgress {
		q.started = true
		return false
	}
	q.Op.Err = r.received(q, status)
	r.recycle(q)
	return true
}

// received gathers the results of a receive.
func (r *rank) received(q *request, status ucp.Status) error {
	if r.Closing {
		return nil
	}
	if err := q.slot.LocalError(); err != nil {
		return err
	}
	op, p := q.Op, q.peer
	tag, size := q.slot.Received()
	op.Envelope, op.Size = unpackTag(tag), size
	if p == nil {
		if !r.namesARank(tag) {
			return r.RejectSource(op)
		}
		p = r.peer(op.Peer)
	}
	switch {
	case status == ucp.Truncated:
		return fabric.ErrTruncated
	case status != ucp.OK:
		return r.MarkFailed(&p.Peer, status)
	case p.Reason == liveness.Abandoned && q.started && size > ucp.InlineSize:
		// UCX may have read it straight from a buffer that the peer, whose
		// process lives on, has since used for something else.
		return p.Err
	}
	q.slot.Collect(op.Buf, size)
	return nil
}

// Probe implements [fabric.Fabric].
func (r *rank) Probe(want fabric.Envelope) (fabric.Message, bool) { return r.probe(want, false) }

// Claim implements [fabric.Fabric].
func (r *rank) Claim(want fabric.Envelope) (fabric.Message, bool) { return r.probe(want, true) }

func (r *rank) probe(want fabric.Envelope, claim bool) (fabric.Message, bool) {
	r.source(want) // to start connecting
	if !r.isPlain(&want) {
		if m, ok := r.searchOverflow(&want, claim); ok {
			return m, true
		}
	}
	tag, mask := selector(want)
	return r.probeLibrary(tag, mask, claim)
}

// probeLibrary looks among UCX's own unmatched messages.
func (r *rank) probeLibrary(tag, mask uint64, claim bool) (fabric.Message, bool) {
	m, ok := r.worker.Probe(tag, mask, claim)
	for ok && !r.namesARank(m.Tag) { // a probe cannot fail, so it passes over the message
		if !claim {
			m, _ = r.worker.Probe(tag, mask, true)
		}
		r.discard(m)
		m, ok = r.worker.Probe(tag, mask, claim)
	}
	if !ok {
		return fabric.Message{}, false
	}
	return fabric.Message{Envelope: unpackTag(m.Tag), Size: m.Length, Handle: m.Handle}, true
}

// Cancel implements [fabric.Fabric]. UCX can withdraw only a receive.
func (r *rank) Cancel(op *fabric.Op) bool {
	if r.overflow.cancel(op) {
		return true
	}
	q := r.requests.Find(op.Handle)
	if q == nil || q.Op != op || q.kind != kindRecv {
		return false
	}
	if q.slot.Cancel() {
		r.recycle(q)
		r.noteCancel(op.Channel)
		return true
	}
	if tag, known := q.slot.Matched(); known && q.peer == nil && r.namesARank(tag) {
		r.awaitRest(q, r.peer(unpackTag(tag).Peer))
	}
	return false
}
