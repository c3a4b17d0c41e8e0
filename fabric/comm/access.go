package comm

// One-sided access by messages, which whoever polls at the target serves.
//
//	put, accumulate  →            with the data, or followed by it
//	get, atomic      →
//	                 ←  reply
//	flush            →
//	                 ←  flushed   once the origin's earlier data has landed
//
// The notice holds the target's id for the window, an accessCode, the offset in
// bytes, and the length or the operand. An origin posts the receive for a reply
// as it asks, and a target answers in order, so replies need no identity.

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/word"
)

type accessAction uint8

const (
	accessPut accessAction = iota
	accessAccumulate
	accessGet
	accessAtomic
	accessFlush
)

type accessCode struct {
	action accessAction
	kind   fabric.AtomicKind
}

func (a *access) notice(code accessCode, value uint64) notice {
	return notice{a.target.id, uint64(code.kind)<<8 | uint64(code.action), uint64(a.offset()), value}
}

func (a *access) owner() int { return a.team.members.JobRank(a.peer) }

// sendData begins a put or an accumulate. The operation is the send of the data,
// so a slow target holds its origins back.
func (a *access) sendData(op *operation, action accessAction, kind fabric.AtomicKind) {
	j, n := a.team.job, a.notice(accessCode{action, kind}, uint64(len(a.buf)))
	a.note(&a.target.byMessage)
	if len(a.buf) <= maxInline {
		op.staging = n.encode(a.buf)
		op.Envelope, op.Buf, op.Flags = noticeTo(a.owner(), noticeAccess), op.staging.Bytes, j.driver.DeferFlush()
	} else {
		j.notify(a.owner(), noticeAccess, n, nil, 0)
		op.Envelope, op.Buf = fabric.Envelope{Peer: a.owner(), Channel: channelPayload}, a.buf
	}
	op.started(j.fabric.Send(&op.Op), &a.window.active)
}

// ask begins an operation that has a reply, which goes to op.Buf.
func (a *access) ask(op *operation, code accessCode, value uint64, payload []byte) {
	j := a.team.job
	j.notify(a.owner(), noticeAccess, a.notice(code, value), payload, 0)
	if op.Envelope = (fabric.Envelope{Peer: a.owner(), Channel: channelReply}); code.action == accessFlush {
		op.Channel = channelFlushed
	}
	op.started(j.fabric.Recv(&op.Op), &a.window.active)
}

func (a *access) askAtomic(op *operation, update fabric.Atomic) {
	var compare [8]byte
	binary.LittleEndian.PutUint64(compare[:], update.Compare)
	a.ask(op, accessCode{accessAtomic, update.Kind}, update.Operand, compare[:])
}

// An inflow is one origin's data that is still landing here, oldest first, and
// the flushes that wait behind it.
type inflow struct {
	steps fifo.Queue[*inflowStep]
}

type inflowStep struct{ landing, flush bool }

// serveAccess is the target's side.
func (j *Job) serveAccess(from int, n notice, payload []byte) {
	code := accessCode{accessAction(n.team), fabric.AtomicKind(n.team >> 8)}
	if code.action == accessFlush {
		j.advanceInflow(from, &inflowStep{flush: true})
		return
	}
	// The origin has checked the range. If it is bad all the same, memory is
	// nil, and the messages still keep their order.
	var memory []byte
	w, length := j.windows.all[n.context], n.b
	if w != nil {
		if code.action == accessAtomic {
			length = uint64(w.elem)
		}
		if size := uint64(len(w.local)); n.a <= size && length <= size-n.a && w.suits(code.action, n.a, length) {
			memory = w.local[n.a:][:length]
		}
	}
	reply := fabric.Envelope{Peer: from, Channel: channelReply}

	switch {
	case code.action == accessGet:
		op := j.newOperation(call{})
		op.Envelope, op.Buf, op.then = reply, memory, (*operation).free
		op.started(j.fabric.Send(&op.Op), j.listFor(w))
	case code.action == accessAtomic:
		old := bufpool.Get(8)
		if len(memory) > 0 {
			update := fabric.Atomic{Kind: code.kind, Operand: n.b, Compare: word.Load(payload)}
			binary.LittleEndian.PutUint64(old.Bytes, word.Apply(memory, update))
		}
		old.Bytes = old.Bytes[:len(memory)]
		j.sendOwned(reply, old, 0)
	case length > maxInline:
		j.land(from, w, code, memory)
	case len(payload) != len(memory) || memory == nil:
	case code.action == accessPut:
		copy(memory, payload)
	default:
		word.Accumulate(memory, payload, code.kind, w.elem)
	}
}

// suits reports whether an action can be taken on a range of bytes: the processor's
// atomics need whole, aligned numbers.
func (w *window) suits(action accessAction, offset, length uint64) bool {
	if action != accessAtomic && action != accessAccumulate {
		return true
	}
	elem := uint64(w.elem)
	return (elem == 1 || elem == 2 || elem == 4 || elem == 8) && offset%elem == 0 && length%elem == 0
}

// listFor returns where an operation on a window's memory belongs, so that the
// memory is not freed under it.
func (j *Job) listFor(w *window) *operationList {
	if w == nil {
		return &j.service.ops
	}
	return &w.serving
}

// land receives the data that follows a put or an accumulate.
func (j *Job) land(from int, w *window, code accessCode, memory []byte) {
	step, op := &inflowStep{landing: true}, j.newOperation(call{})
	j.advanceInflow(from, step)
	var operands *bufpool.Buffer
	if op.Buf = memory; code.action == accessAccumulate && memory != nil {
		operands = bufpool.Get(len(memory))
		op.Buf = operands.Bytes
	}
	op.Envelope = fabric.Envelope{Peer: from, Channel: channelPayload}
	op.then = func(op *operation) {
		if operands != nil && op.Err == nil {
			word.Accumulate(memory, operands.Bytes, code.kind, w.elem)
		}
		operands.Free()
		op.free()
		step.landing = false
		j.advanceInflow(from, nil)
	}
	op.started(j.fabric.Recv(&op.Op), j.listFor(w))
}

// advanceInflow adds a step, if any, and answers the flushes that have nothing
// left in front of them.
func (j *Job) advanceInflow(from int, step *inflowStep) {
	if j.windows.inflows == nil {
		return
	}
	in := j.windows.inflows[from]
	if in == nil {
		in = new(inflow)
		j.windows.inflows[from] = in
	}
	if step != nil {
		in.steps.Push(step)
	}
	for in.steps.Len() > 0 && !in.steps.Front().landing {
		if in.steps.Pop().flush {
			j.sendOwned(fabric.Envelope{Peer: from, Channel: channelFlushed}, nil, 0)
		}
	}
}
