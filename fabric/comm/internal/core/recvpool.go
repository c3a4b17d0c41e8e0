package core

import (
	"cmp"
	"slices"
)

// maxPooledReceives bounds what a rank keeps after a burst. Further receives take the
// general path.
const maxPooledReceives = 1 << 14

// A receivePool holds the operations of recv.go's fast paths, which bound the rate and the
// latency of small messages. A pooled operation keeps its verb and channel between uses,
// and joins no List while it waits. So code that walks a team's list calls listWaiting first.
//
// The worker's lock guards it.
type receivePool struct {
	all      []*Operation
	free     *Operation // linked by next
	detached int        // how many of all have left the pool
	unlisted bool       // an operation has been taken since the last listWaiting
}

// reserveReceive makes sure that the pool has a free operation, unless it is full.
func (w *Worker) reserveReceive() bool { return w.receives.free != nil || w.growReceivePool() }

func (w *Worker) growReceivePool() bool {
	p := &w.receives
	if len(p.all) == maxPooledReceives {
		return false
	}
	op := &Operation{worker: w, Call: Call{Verb: VerbRecv}, pooled: true}
	op.Channel, op.Done = ChannelUser, pooledReceiveDone
	p.all = append(p.all, op)
	p.free = op
	return true
}

// take returns a free operation, ready for the fabric but for its envelope.
func (p *receivePool) take(t *Team, buf []byte, src, tag int) *Operation {
	op := p.free
	p.free, p.unlisted = op.next, true
	op.Call.Team, op.Call.Rank, op.Call.Tag = t, src, tag
	op.Buf, op.onFabric = buf, true
	return op
}

func (p *receivePool) put(op *Operation) {
	op.Buf, op.request, op.onFabric = nil, nil, false
	op.generation++
	op.next, p.free = p.free, op
}

// detach takes an operation out of the pool, for its request to keep.
func (p *receivePool) detach(op *Operation) {
	op.pooled, op.next = false, nil
	p.detached++
	if 2*p.detached > len(p.all) {
		p.all = slices.DeleteFunc(p.all, func(op *Operation) bool { return !op.pooled })
		p.detached = 0
	}
}

// listWaiting adds the receives that wait to their teams' lists. From then on they
// finish as any other operation does.
func (p *receivePool) listWaiting() {
	if !p.unlisted {
		return
	}
	p.unlisted = false
	var waiting []*Operation
	for _, op := range p.all {
		if op.onFabric && op.list == nil {
			waiting = append(waiting, op)
		}
	}
	slices.SortFunc(waiting, func(a, b *Operation) int { // so that reports read well
		return cmp.Or(a.Call.Rank-b.Call.Rank, a.Call.Tag-b.Call.Tag)
	})
	for _, op := range waiting {
		op.next = nil
		op.Call.Team.active.Add(op)
	}
}
