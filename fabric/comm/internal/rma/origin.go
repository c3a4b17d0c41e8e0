package rma

// One-sided access by messages, as its origin sees it. Whoever polls at the target serves it.
//
//	put, accumulate  →            with the data, or followed by it
//	get, atomic      →
//	                 ←  reply
//	flush            →
//	                 ←  ack       once the origin's earlier data has been stored
//
// An origin posts the receive for an answer as it asks, and a target answers each kind of access
// in order, so answers need no identity.

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

const controlAccess core.ControlKind = 8

type action uint8

const (
	actionPut action = iota
	actionAccumulate
	actionGet
	actionAtomic
	actionFlush
)

// answer returns the envelope of the answer to an action.
func (a action) answer(peer int) fabric.Envelope {
	if a == actionFlush {
		return core.ControlEnvelope(peer, core.ChannelAck)
	}
	envelope := core.ControlEnvelope(peer, core.ChannelReply)
	envelope.Tag = int(a)
	return envelope
}

// An accessHeader is the header of an access's control message.
type accessHeader struct {
	window uint64 // the target's id for it
	action action
	kind   fabric.AtomicKind
	offset uint64 // in bytes
	value  uint64 // an atomic's operand, or else the length in bytes
}

func decodeHeader(h core.Header) accessHeader {
	return accessHeader{window: h[0], action: action(h[1]), kind: fabric.AtomicKind(h[1] >> 8), offset: h[2], value: h[3]}
}

// header encodes an accessHeader, with the access's window and offset.
func (a *access) header(r accessHeader) core.Header {
	return core.Header{a.target.id, uint64(r.kind)<<8 | uint64(r.action), uint64(a.byteOffset()), r.value}
}

// sendDataLocked starts a put or an accumulate. The operation is the send of the data,
// so a slow target holds its origins back.
func (a *access) sendDataLocked(op *core.Operation, action action, kind fabric.AtomicKind) {
	worker := a.call.Team.Worker()
	h := a.header(accessHeader{action: action, kind: kind, value: uint64(len(a.buf))})
	a.countIssuedLocked(&a.target.byMessage)
	if len(a.buf) <= core.MaxInline {
		op.Staging = h.Encode(a.buf)
		op.Envelope, op.Buf = controlAccess.To(a.peer()), op.Staging.Bytes
	} else {
		worker.SendControl(a.peer(), controlAccess, h, nil, fabric.More)
		op.Envelope, op.Buf = core.ControlEnvelope(a.peer(), core.ChannelPayload), a.buf
	}
	op.Flags = worker.DeferFlush()
	op.Send(&a.window.active)
}

// askLocked starts an access that has an answer, which goes to op.Buf.
func (a *access) askLocked(op *core.Operation, r accessHeader, payload []byte) {
	var flags fabric.Flags
	if r.action == actionGet { // which may be one of a burst of Igets
		flags = fabric.More
	}
	a.call.Team.Worker().SendControl(a.peer(), controlAccess, a.header(r), payload, flags)
	op.Envelope = r.action.answer(a.peer())
	op.Recv(&a.window.active)
}

// askAtomicLocked sends the value to compare with as the payload.
func (a *access) askAtomicLocked(op *core.Operation, update fabric.Atomic) {
	var compare [8]byte
	binary.LittleEndian.PutUint64(compare[:], update.Compare)
	a.askLocked(op, accessHeader{action: actionAtomic, kind: update.Kind, value: update.Operand}, compare[:])
}
