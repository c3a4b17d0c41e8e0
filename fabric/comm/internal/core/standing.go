package core

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

// A StandingReceive is a receive that is posted again after each message. The worker's
// lock guards it.
type StandingReceive struct {
	op      *Operation
	stopped bool
}

// keepReceiving keeps a receive posted until the worker stops, and calls got for each message.
func (w *Worker) keepReceiving(want fabric.Envelope, buf []byte, got func(*Operation)) *StandingReceive {
	op := w.NewOperation(Call{})
	r := &StandingReceive{op: op}
	post := func() {
		// Messages that have already arrived are taken in a loop, so that the stack stays flat.
		for !w.Stopped() {
			op.Envelope, op.Buf, op.finished = want, buf, false
			if !w.fabric.Recv(&op.Op) {
				op.started(false, &w.Background)
				return
			}
			got(op)
		}
	}
	op.Then = func(op *Operation) {
		if w.Stopped() {
			return
		}
		got(op)
		if r.stopped {
			op.Free()
		} else {
			post()
		}
	}
	post()
	return r
}

// stop ends the receive. A message that it has already matched is still passed on.
func (r *StandingReceive) stop() {
	r.stopped = true
	if r.op.undoStart() {
		r.op.Free()
	}
}

// discardAll discards every message for a context's channel from now on, and tells
// discarded of each.
func (w *Worker) discardAll(context uint16, channel uint8, discarded func(fabric.Message)) *StandingReceive {
	want := fabric.Envelope{Peer: AnySource, Tag: AnyTag, Context: context, Channel: channel}
	return w.keepReceiving(want, nil, func(op *Operation) {
		if op.Err == nil || errors.Is(op.Err, fabric.ErrTruncated) { // or else its sender has failed, and may be unknown
			discarded(fabric.Message{Envelope: op.Envelope, Size: op.Size})
		}
	})
}

// discardArrived discards the messages that have arrived from a job rank, or from AnySource, on the
// first so many of a context's channels.
func (w *Worker) discardArrived(from int, context uint16, channels uint8) {
	for channel := range channels {
		want := fabric.Envelope{Peer: from, Tag: AnyTag, Context: context, Channel: channel}
		for m, ok := w.fabric.Claim(want); ok; m, ok = w.fabric.Claim(want) {
			w.discardClaimed(m, &w.Background)
		}
	}
}

func (w *Worker) discardClaimed(m fabric.Message, list *List) {
	op := w.NewOperation(Call{})
	op.Then = (*Operation).Free
	op.recvClaimed(m, list)
}
