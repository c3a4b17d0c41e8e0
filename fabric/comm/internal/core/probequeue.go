package core

// Probes that wait. They are matched as receives are: the fabric announces each message that
// no receive has taken, and whoever polls offers it to the earliest probes that select it.
// So a probe costs nothing while it waits, and its goroutine wakes only to its answer.

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/match"
)

// A probeQueue holds a worker's waiting probes. Every method needs the worker's lock.
type probeQueue struct {
	worker  *Worker
	posted  match.Posted // their selectors
	spare   freelist.List[waitingProbe]
	arrived func(fabric.Envelope) // a method value, made once

	watcher match.Watcher      // nil if the fabric announces nothing
	teams   map[*Team]struct{} // then, those that have waiting probes
}

// A waitingProbe is a copy of a Probe, which can therefore stay on its caller's stack.
type waitingProbe struct {
	Probe
	selector fabric.Op // its Done answers the probe
	waiters  progress.Queue
	index    int // in its team's probes
}

// start prepares the queue for a fabric, and returns the fabric that is to be polled.
func (q *probeQueue) start(w *Worker, f fabric.Fabric) fabric.Fabric {
	q.worker = w
	if watcher, ok := f.(match.Watcher); ok && watcher.WatchUnmatched(nil) {
		q.watcher = watcher
		q.arrived = func(env fabric.Envelope) { q.offer(env) }
		return f
	}
	q.teams = map[*Team]struct{}{}
	return probingFabric{f, q}
}

// wait waits for the answer to a probe that has just found nothing.
func (q *probeQueue) wait(ctx context.Context, p *Probe) {
	waiting := q.add(p)
	answered := func() bool {
		// A library's own thread may take in a message between polls.
		if q.watcher == nil && !waiting.answered() {
			q.retry(waiting)
		}
		return waiting.answered()
	}
	err := q.worker.WaitUntil(ctx, &waiting.waiters, answered, p.Call.Awaited)
	if !waiting.answered() {
		waiting.err = err
		q.posted.Remove(&waiting.selector)
		q.finish(waiting)
	}
	*p, waiting.Probe = waiting.Probe, Probe{}
	q.spare.Put(waiting)
}

func (q *probeQueue) add(p *Probe) *waitingProbe {
	t, waiting := p.Call.Team, q.spare.Get()
	if waiting.selector.Done == nil {
		waiting.selector.Done = func(*fabric.Op) {
			waiting.lookLocked()
			q.finish(waiting)
		}
	}
	switch {
	case q.watcher == nil:
		q.teams[t] = struct{}{}
	case q.posted.Empty():
		q.watcher.WatchUnmatched(q.arrived)
	}
	waiting.Probe, waiting.index = *p, len(t.probes)
	t.probes = append(t.probes, waiting)
	waiting.selector.Envelope = t.From(p.Call.Rank, p.Call.Tag, ChannelUser)
	q.posted.Post(&waiting.selector)
	return waiting
}

// finish wakes the goroutine of a probe that has its answer, and is no longer posted.
func (q *probeQueue) finish(p *waitingProbe) {
	t := p.Call.Team
	last := len(t.probes) - 1
	t.probes[p.index] = t.probes[last]
	t.probes[p.index].index = p.index
	t.probes = slices.Delete(t.probes, last, last+1)
	switch {
	case q.watcher == nil && last == 0:
		delete(q.teams, t)
	case q.watcher != nil && q.posted.Empty():
		q.watcher.WatchUnmatched(nil)
	}
	q.worker.Broadcast(&p.waiters)
}

// offer answers the probes that select an envelope, earliest first, for as long as a message
// with that envelope is there. It reports whether it has answered any.
func (q *probeQueue) offer(env fabric.Envelope) (answered bool) {
	for k := match.KeyOf(&env); env.Channel == ChannelUser && q.posted.Selects(k); answered = true {
		if _, ok := q.worker.Probe(env); !ok {
			break
		}
		selector := q.posted.Match(k)
		selector.Done(selector)
	}
	return answered
}

// retry has a probe look again.
func (q *probeQueue) retry(p *waitingProbe) {
	if p.lookLocked() {
		q.posted.Remove(&p.selector)
		q.finish(p)
	}
}

// retryTeam has each of a team's probes look again.
func (q *probeQueue) retryTeam(t *Team) {
	for _, p := range slices.Backward(t.probes) { // since finish moves the last
		q.retry(p)
	}
}

// memberFailed ends those of a team's probes that need a member that has failed.
func (q *probeQueue) memberFailed(t *Team, rank int) {
	for _, p := range slices.Backward(t.probes) {
		if p.Call.Rank == rank || p.Call.Rank == AnySource {
			q.retry(p)
		}
	}
}

// A probingFabric polls a fabric that announces nothing. After each poll that does something,
// it looks at the oldest message of each team that has waiting probes. Only if no probe
// selects that message, which then hides the later ones, must each probe look for itself.
type probingFabric struct {
	fabric.Fabric
	probes *probeQueue
}

func (f probingFabric) Progress() (worked bool) {
	if !f.Fabric.Progress() {
		return false
	}
	for t := range f.probes.teams {
		for len(t.probes) > 0 {
			oldest, ok := t.worker.Probe(t.From(AnySource, AnyTag, ChannelUser))
			if !ok {
				break
			}
			if !f.probes.offer(oldest.Envelope) {
				f.probes.retryTeam(t)
				break
			}
		}
	}
	return true
}
