package core

import (
	"cmp"
	"slices"
	"unsafe"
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
	size     int
	free     *Operation   // linked by next
	taken    []*Operation // all that have been taken since the last listWaiting, once each
	detached int          // how many of those have left the pool
}

// An alignedOperation fills whole cache lines, and so the allocator starts it on one. With
// thousands of receives waiting, each line that one touches is a miss.
type alignedOperation struct {
	Operation
	_ [cacheLine - unsafe.Sizeof(Operation{})%cacheLine]byte
}

const cacheLine = 64

// pooling says whether an operation belongs to its worker's receivePool.
type pooling uint8

const (
	notPooled pooling = iota
	pooled
	pooledAndTaken // it is in the pool's taken
)

// isReady reports whether a receive can do without reserveReceive, as most can.
func (p *receivePool) isReady() bool {
	return !raceEnabled && p.free != nil && p.free.pooling == pooledAndTaken
}

// reserveReceive makes sure that the pool has an operation to take, unless it is full, or the
// receive must take the general path to be compared with the loans.
func (w *Worker) reserveReceive() bool {
	if raceEnabled && w.loans.any() {
		return false
	}
	p := &w.receives
	if p.free == nil {
		if p.size == maxPooledReceives {
			return false
		}
		p.size++
		p.free = &new(alignedOperation).Operation
		p.free.worker, p.free.Call.Verb = w, VerbRecv
		p.free.Channel, p.free.Done = ChannelUser, pooledReceiveDone
	}
	if p.free.pooling != pooledAndTaken {
		p.free.pooling = pooledAndTaken
		p.taken = append(p.taken, p.free)
	}
	return true
}

// take returns a free operation, ready for the fabric but for its envelope.
func (p *receivePool) take(t *Team, buf []byte, src, tag int) *Operation {
	op := p.free
	p.free = op.next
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
	if op.pooling == pooledAndTaken {
		p.detached++
	}
	op.pooling, op.next = notPooled, nil
	p.size--
	if 2*p.detached > len(p.taken) {
		p.taken = slices.DeleteFunc(p.taken, func(op *Operation) bool { return op.pooling == notPooled })
		p.detached = 0
	}
}

// listWaiting adds the receives that wait to their teams' lists. From then on they
// finish as any other operation does.
func (p *receivePool) listWaiting() {
	var waiting []*Operation
	for _, op := range p.taken {
		if op.pooling == notPooled {
			continue
		}
		op.pooling = pooled
		if op.onFabric && op.list == nil {
			waiting = append(waiting, op)
		}
	}
	p.taken, p.detached = slices.Delete(p.taken, 0, len(p.taken)), 0
	slices.SortFunc(waiting, func(a, b *Operation) int { // so that reports read well
		return cmp.Or(a.Call.Rank-b.Call.Rank, a.Call.Tag-b.Call.Tag)
	})
	for _, op := range waiting {
		op.next = nil
		op.Call.Team.active.Add(op)
	}
}
