package core

// The job's timeline, on which any feature may record. Package diag starts it.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// StartTimelineLocked begins to record. From now on the worker calls the Fabric that wrap
// returns, so that a job which is not traced pays nothing for its messages' events.
func (j *Job) StartTimelineLocked(r *trace.Recorder, wrap func(fabric.Fabric) fabric.Fabric) {
	j.timeline = r
	j.worker.fabric = wrap(j.worker.fabric)
	j.worker.direct, j.worker.views = nil, nil // which would pass the wrapper by
	j.worker.sendFlags &^= link.Unhurried      // so that a send's end is recorded when it happens
}

// TracedLocked reports whether the job has a timeline.
func (j *Job) TracedLocked() bool { return j.timeline != nil }

// EndTimelineLocked delivers the end of the timeline, if there is one.
func (j *Job) EndTimelineLocked() {
	if j.timeline != nil {
		j.timeline.Close()
	}
}

// AtEnd has two functions called when the rank closes or aborts: first before it prints any reason, and
// last before it tells the launcher, which may then end the process. It is for Init.
func (j *Job) AtEnd(first, last func()) { j.beforeEnd, j.atEnd = first, last }

// MarkLocked puts a change to the team on the timeline, if there is one.
func (t *Team) MarkLocked(name string) {
	if r := t.job.timeline; r != nil {
		r.Mark(trace.Event{Kind: trace.Team, Name: name, Team: t.String()})
	}
}

// TraceLocked starts a collective's span, if there is a timeline, and returns what ends it.
func (t *Team) TraceLocked(name string, bytes int) (end func(error)) {
	if t.job.timeline == nil {
		return func(error) {}
	}
	return t.job.beginSpanLocked(trace.Event{Kind: trace.Collective, Name: name, Team: t.String(), Bytes: max(bytes, 0)})
}

// TraceLocked starts the span of a call that is about a member, if there is a timeline, and returns
// what ends it.
func (c Call) TraceLocked(kind trace.Kind, bytes int) (end func(error)) {
	t := c.Team
	if t.job.timeline == nil || !t.Has(c.Rank) {
		return func(error) {}
	}
	envelope := trace.Envelope{Peer: t.JobRank(c.Rank), Tag: c.Tag, Context: int64(t.id)}
	return t.job.beginSpanLocked(trace.Event{Kind: kind, Name: c.Verb.Name, Team: t.String(), Envelope: envelope, Bytes: bytes})
}

func (j *Job) beginSpanLocked(e trace.Event) (end func(error)) {
	span := j.timeline.Begin(e)
	return func(err error) {
		span.Failure = TraceFailure(err)
		j.timeline.End(span)
	}
}

// EndSpanWith has op end a span when it finishes, which it may have done. The caller owns op.
func (op *Operation) EndSpanWith(end func(error)) {
	op.WhenFinished(func(op *Operation) {
		op.Then = nil
		end(op.Err)
		if op.request != nil {
			op.deliver()
		}
	})
}

// TraceFailure returns only the start of an error's text, so that a batch of events is bounded.
func TraceFailure(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	return text[:min(len(text), 256)]
}
