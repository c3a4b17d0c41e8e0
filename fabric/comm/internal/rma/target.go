package rma

// One-sided access by messages, as its target serves it. origin.go has the protocol.

import (
	"encoding/binary"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/word"
)

// An incomingAccess is an entry in one origin's incoming queue: data that has yet
// to be stored, or a flush that waits behind such data.
type incomingAccess struct{ arriving, isFlush bool }

func (f *feature) receiveAccess(from int, h core.Header, payload []byte) bool {
	r, worker := decodeHeader(h), f.job.Worker()
	if r.action > actionFlush {
		return false
	}
	if r.action == actionFlush {
		f.incomingFrom(from).Push(&incomingAccess{isFlush: true})
		f.acknowledgeFlushes(from)
		return true
	}
	// The origin has checked the range. If it is bad all the same, memory is nil, and the
	// messages that go with the access are still exchanged, so that later ones keep their order.
	var memory []byte
	w, list := f.windows[r.window], &worker.Background
	if w != nil {
		memory = w.localRange(r)
		list = &w.serving // so that the memory is not freed under a transfer
	}

	switch {
	case r.action == actionGet:
		op := worker.NewOperation(core.Call{})
		op.Envelope, op.Buf, op.Then = actionGet.answer(from), memory, (*core.Operation).Free
		op.Flags = worker.DeferFlush() // so that the answers to a burst share a write
		op.Send(list)
	case r.action == actionAtomic:
		f.serveAtomic(from, w, memory, fabric.Atomic{Kind: r.kind, Operand: r.value, Compare: word.Load(payload)}, list)
	case r.value > core.MaxInline:
		f.receiveData(from, w, r, memory, list)
	case len(payload) != len(memory) || memory == nil:
	case r.action == actionPut:
		copy(memory, payload)
	default:
		f.serveAccumulate(from, w, accumulation{memory, payload, r.kind}, nil)
	}
	return true
}

// serveAtomic answers an atomic, after any of its origin's that are being retried. Memory is nil for a bad one.
func (f *feature) serveAtomic(from int, w *Window, memory []byte, update fabric.Atomic, list *core.List) {
	if l := (line{origin: from}); f.isWaiting(l) || !f.tryAtomic(from, w, memory, update) {
		f.retryLater(l, list, nil, func() bool { return f.tryAtomic(from, w, memory, update) })
	}
}

func (f *feature) tryAtomic(from int, w *Window, memory []byte, update fabric.Atomic) bool {
	var old uint64
	if len(memory) > 0 && !w.tryAtomics(&w.own().array, func() { old = word.Apply(memory, update) }) {
		return false
	}
	answer := bufpool.Get(8)
	binary.LittleEndian.PutUint64(answer.Bytes, old)
	answer.Bytes = answer.Bytes[:len(memory)]
	f.job.Worker().SendAndFree(actionAtomic.answer(from), answer, 0)
	return true
}

// serveAccumulate applies an accumulate whose operands have arrived, and then marks its entry, if it
// has one yet. To try again it keeps a copy of them, and an entry holds back the origin's flushes.
func (f *feature) serveAccumulate(from int, w *Window, a accumulation, entry *incomingAccess) {
	l := line{array: w.own()}
	if !f.isWaiting(l) && w.tryAccumulate(&w.own().array, &a) {
		if entry != nil {
			f.markArrived(from, entry)
		}
		return
	}
	left, held := a, entry
	left.src = slices.Clone(a.src)
	if held == nil {
		held = f.expectFrom(from)
	}
	f.retryLater(l, &w.serving, nil, func() bool {
		if !w.tryAccumulate(&w.own().array, &left) {
			return false
		}
		f.markArrived(from, held)
		return true
	})
}

// localRange returns the part of this member's array that a header names, or nil if that
// is not all in the array. The processor's atomics also need whole, aligned numbers.
func (w *Window) localRange(r accessHeader) []byte {
	size, elem, length := uint64(len(w.local)), uint64(w.elemSize), r.value
	if r.action == actionAtomic {
		length = elem
	}
	if r.offset > size || length > size-r.offset {
		return nil
	}
	if r.action == actionAtomic || r.action == actionAccumulate {
		isNumber := elem == 1 || elem == 2 || elem == 4 || elem == 8
		if !isNumber || r.offset%elem != 0 || length%elem != 0 {
			return nil
		}
	}
	return w.local[r.offset:][:length]
}

// receiveData receives the payload that follows a put or an accumulate.
func (f *feature) receiveData(from int, w *Window, r accessHeader, memory []byte, list *core.List) {
	entry := f.expectFrom(from)
	op := f.job.Worker().NewOperation(core.Call{})
	op.Envelope, op.Buf = core.ControlEnvelope(from, core.ChannelPayload), memory
	var operands *bufpool.Buffer
	if r.action == actionAccumulate && memory != nil {
		operands = bufpool.Get(len(memory))
		op.Buf = operands.Bytes
	}
	op.Then = func(op *core.Operation) {
		if operands != nil && op.Err == nil {
			f.serveAccumulate(from, w, accumulation{memory, operands.Bytes, r.kind}, entry)
		} else {
			f.markArrived(from, entry)
		}
		operands.Free()
		op.Free()
	}
	op.Recv(list)
}

func (f *feature) incomingFrom(origin int) *fifo.Queue[*incomingAccess] {
	if f.incoming[origin] == nil {
		f.incoming[origin] = new(fifo.Queue[*incomingAccess])
	}
	return f.incoming[origin]
}

// expectFrom returns a new entry, which holds back an origin's later flushes until markArrived.
func (f *feature) expectFrom(origin int) *incomingAccess {
	entry := &incomingAccess{arriving: true}
	f.incomingFrom(origin).Push(entry)
	return entry
}

func (f *feature) markArrived(origin int, entry *incomingAccess) {
	entry.arriving = false
	f.acknowledgeFlushes(origin)
}

// acknowledgeFlushes answers an origin's flushes that have no data left in front of them.
func (f *feature) acknowledgeFlushes(origin int) {
	q := f.incomingFrom(origin)
	for q.Len() > 0 && !q.Front().arriving {
		entry := q.Pop()
		if entry.isFlush {
			f.job.Worker().SendAndFree(actionFlush.answer(origin), nil, 0)
		}
	}
}
