package comm

// The timeline for "weft run -trace". Messages are recorded by a Fabric that
// wraps the real one, so an untraced job pays nothing for them.

import (
	"errors"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/watch"
)

// tracePeriod is how much of its timeline a rank that is killed may lose.
const tracePeriod = 100 * time.Millisecond

type tracer struct {
	fabric.Fabric
	recorder *trace.Recorder
	job      *Job
	pending  map[*fabric.Op]tracedOp
	onDone   func(*fabric.Op)
}

// A tracedOp is a pending Op, whose Done the tracer has replaced.
type tracedOp struct {
	span *trace.Span // nil for one that discards, which is shown only when it does
	done func(*fabric.Op)
}

func (j *Job) startTracing(tell func(watch.News)) {
	j.driver.Lock()
	defer j.driver.Unlock()
	t := &tracer{Fabric: j.fabric, job: j, pending: map[*fabric.Op]tracedOp{}}
	t.recorder = trace.NewRecorder(func(events []trace.Event) { tell(watch.News{Events: events}) })
	t.onDone = func(op *fabric.Op) {
		t.end(t.release(op), op, op.Err)
		op.Done(op)
	}
	j.fabric, j.trace = t, t.recorder
	j.note("init", j.world)

	go func() {
		for ticks := time.Tick(tracePeriod); ; {
			select {
			case <-ticks:
				j.driver.Lock()
				t.recorder.Flush()
				j.driver.Unlock()
			case <-j.lifetime.Done():
				return
			}
		}
	}()
}

// stopTracing delivers the end of the timeline, if there is one.
func (j *Job) stopTracing() {
	if j.trace != nil {
		j.trace.Close()
	}
}

// note puts a change to a team on the timeline, if there is one.
func (j *Job) note(name string, t *Team) {
	if j.trace != nil {
		j.trace.Mark(trace.Event{Kind: trace.Team, Name: name, Team: t.String()})
	}
}

// traceCollective starts a collective's event, and returns what ends it.
func (t *Team) traceCollective(name string, bytes int) (end func(error)) {
	if t.job.trace == nil {
		return func(error) {}
	}
	span := t.job.trace.Begin(trace.Event{Kind: trace.Collective, Name: name, Team: t.String(), Bytes: max(bytes, 0)})
	return func(err error) {
		span.Failure = failureOf(err)
		t.job.trace.End(span)
	}
}

// failureOf keeps the start of an error, so that a batch of events is bounded.
func failureOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()[:min(len(err.Error()), 256)]
}

func isTheProgram(e fabric.Envelope) bool {
	return e.Channel == channelUser && e.Context != serviceContext
}

func (t *tracer) event(kind trace.Kind, name string, e fabric.Envelope, size int) trace.Event {
	event := trace.Event{Kind: kind, Name: name, Envelope: trace.Envelope{Peer: e.Peer, Tag: e.Tag, Context: int(e.Context)}, Bytes: size}
	if team := t.job.teamAt(e.Context); kind != trace.Send && team != nil { // the context is the receiver's
		event.Team = team.String()
	}
	return event
}

func (t *tracer) Send(op *fabric.Op) bool {
	if !isTheProgram(op.Envelope) {
		return t.Fabric.Send(op)
	}
	return t.follow(op, t.recorder.Begin(t.event(trace.Send, "send", op.Envelope, len(op.Buf))), t.Fabric.Send)
}

func (t *tracer) Recv(op *fabric.Op) bool {
	if !isTheProgram(op.Envelope) {
		return t.Fabric.Recv(op)
	}
	var span *trace.Span
	if team := t.job.teamAt(op.Context); team != nil && team.state < teamShut {
		span = t.recorder.Begin(t.event(trace.Recv, "recv", op.Envelope, 0))
	}
	return t.follow(op, span, t.Fabric.Recv)
}

func (t *tracer) Claim(want fabric.Envelope) (fabric.Message, bool) {
	m, ok := t.Fabric.Claim(want)
	if ok && isTheProgram(m.Envelope) {
		t.recorder.Mark(t.event(trace.Recv, "claim", m.Envelope, m.Size))
	}
	return m, ok
}

func (t *tracer) RecvClaimed(m fabric.Message, op *fabric.Op) bool {
	if !isTheProgram(m.Envelope) {
		return t.Fabric.RecvClaimed(m, op)
	}
	span := t.recorder.Begin(t.event(trace.Transfer, "recv", m.Envelope, m.Size))
	return t.follow(op, span, func(op *fabric.Op) bool { return t.Fabric.RecvClaimed(m, op) })
}

func (t *tracer) Cancel(op *fabric.Op) bool {
	withdrawn := t.Fabric.Cancel(op)
	if _, traced := t.pending[op]; traced && withdrawn {
		t.end(t.release(op), op, ErrCanceled)
	}
	return withdrawn
}

// follow starts an Op, and ends its span when it completes.
func (t *tracer) follow(op *fabric.Op, span *trace.Span, start func(*fabric.Op) bool) bool {
	t.pending[op], op.Done = tracedOp{span, op.Done}, t.onDone
	done := start(op)
	if done {
		t.end(t.release(op), op, op.Err)
	}
	return done
}

// release gives an Op its own Done back, and returns its span.
func (t *tracer) release(op *fabric.Op) *trace.Span {
	traced := t.pending[op]
	delete(t.pending, op)
	op.Done = traced.done
	return traced.span
}

func (t *tracer) end(span *trace.Span, op *fabric.Op, err error) {
	switch matched := err == nil || errors.Is(err, ErrTruncated); {
	case span == nil:
		if matched {
			t.recorder.Mark(t.event(trace.Recv, "discard", op.Envelope, op.Size))
		}
		return
	case !matched:
		span.Failure = failureOf(err)
	case span.Kind == trace.Recv:
		span.Peer, span.Tag, span.Bytes = op.Peer, op.Tag, op.Size
	}
	t.recorder.End(span)
}
