package diag

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// A tracer is a Fabric that wraps the real one, and puts the program's messages on the
// timeline. Like any Fabric, it is called with the worker's lock held.
type tracer struct {
	fabric.Fabric
	recorder *trace.Recorder
	job      *core.Job
	pending  map[*fabric.Op]tracedOp
	onDone   func(*fabric.Op)
}

// A tracedOp is a pending Op, whose Done the tracer has replaced.
type tracedOp struct {
	span *trace.Span // nil for a receive that discards, which is shown only if it matches
	done func(*fabric.Op)
}

func newTracer(j *core.Job, recorder *trace.Recorder) *tracer {
	t := &tracer{recorder: recorder, job: j, pending: map[*fabric.Op]tracedOp{}}
	t.onDone = func(op *fabric.Op) {
		t.end(t.untrack(op), op, op.Err)
		op.Done(op)
	}
	return t
}

func (t *tracer) wrap(f fabric.Fabric) fabric.Fabric {
	t.Fabric = f
	return t
}

// isUserMessage reports whether an envelope is that of one of the program's own messages.
func isUserMessage(e fabric.Envelope) bool {
	return e.Channel == core.ChannelUser && e.Context != core.ControlContext
}

func (t *tracer) event(kind trace.Kind, name string, e fabric.Envelope, size int) trace.Event {
	event := trace.Event{Kind: kind, Name: name, Envelope: trace.Envelope{Peer: e.Peer, Tag: e.Tag, Context: int64(e.Context)}, Bytes: size}
	if team := t.job.TeamAtLocked(e.Context); kind != trace.Send && team != nil { // a send has its receiver's context
		event.Team = team.String()
	}
	return event
}

func (t *tracer) Send(op *fabric.Op) bool {
	if !isUserMessage(op.Envelope) {
		return t.Fabric.Send(op)
	}
	return t.track(op, t.recorder.Begin(t.event(trace.Send, "send", op.Envelope, len(op.Buf))), t.Fabric.Send)
}

func (t *tracer) Recv(op *fabric.Op) bool {
	if !isUserMessage(op.Envelope) {
		return t.Fabric.Recv(op)
	}
	var span *trace.Span
	if team := t.job.TeamAtLocked(op.Context); team != nil && team.CheckOpenLocked() == nil {
		span = t.recorder.Begin(t.event(trace.Recv, "recv", op.Envelope, 0))
	}
	return t.track(op, span, t.Fabric.Recv)
}

func (t *tracer) Claim(want fabric.Envelope) (fabric.Message, bool) {
	m, ok := t.Fabric.Claim(want)
	if ok && isUserMessage(m.Envelope) {
		t.recorder.Mark(t.event(trace.Recv, "claim", m.Envelope, m.Size))
	}
	return m, ok
}

func (t *tracer) RecvClaimed(m fabric.Message, op *fabric.Op) bool {
	if !isUserMessage(m.Envelope) {
		return t.Fabric.RecvClaimed(m, op)
	}
	span := t.recorder.Begin(t.event(trace.Transfer, "recv", m.Envelope, m.Size))
	return t.track(op, span, func(op *fabric.Op) bool { return t.Fabric.RecvClaimed(m, op) })
}

func (t *tracer) Cancel(op *fabric.Op) bool {
	withdrawn := t.Fabric.Cancel(op)
	if _, traced := t.pending[op]; traced && withdrawn {
		t.end(t.untrack(op), op, errs.ErrCanceled)
	}
	return withdrawn
}

// track starts an Op, and ends its span when it completes.
func (t *tracer) track(op *fabric.Op, span *trace.Span, start func(*fabric.Op) bool) bool {
	t.pending[op] = tracedOp{span, op.Done}
	op.Done = t.onDone
	done := start(op)
	if done {
		t.end(t.untrack(op), op, op.Err)
	}
	return done
}

// untrack gives an Op its own Done back, and returns its span.
func (t *tracer) untrack(op *fabric.Op) *trace.Span {
	traced := t.pending[op]
	delete(t.pending, op)
	op.Done = traced.done
	return traced.span
}

func (t *tracer) end(span *trace.Span, op *fabric.Op, err error) {
	switch matched := err == nil || errors.Is(err, fabric.ErrTruncated); {
	case span == nil:
		if matched {
			t.recorder.Mark(t.event(trace.Recv, "discard", op.Envelope, op.Size))
		}
		return
	case !matched:
		span.Failure = core.TraceFailure(err)
	case span.Kind == trace.Recv:
		span.Peer, span.Tag, span.Bytes = op.Peer, op.Tag, op.Size
	}
	t.recorder.End(span)
}
