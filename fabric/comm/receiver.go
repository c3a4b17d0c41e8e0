package comm

// Plain receives, which have no options and name their source, bound the rate and
// the latency of small messages. So they have operations of their own, which keep
// their verb and channel, and are in no list while they wait. Whoever needs to find
// them first calls enlist, and from then on they are like any other.

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/fabric"
)

// maxReceivers bounds what a rank keeps after a burst. Further receives take the
// general path.
const maxReceivers = 1 << 14

// A receiverPool holds the operations of plain receives.
type receiverPool struct {
	all     []*operation
	free    *operation // linked by next
	retired int        // how many of all have left the pool
	taken   bool       // one has been, since they were last enlisted
}

// grow adds a free operation, unless the pool is full.
func (p *receiverPool) grow(j *Job) bool {
	if len(p.all) == maxReceivers {
		return false
	}
	op := &operation{job: j, call: call{verb: verbRecv}, pooled: true}
	op.Channel, op.Done = channelUser, received
	p.all, p.free = append(p.all, op), op
	return true
}

// received is finish, with the case of a plain receive that has simply succeeded
// written out.
func received(done *fabric.Op) {
	op := operationOf(done)
	if op.Err != nil || !brief(op.Size) && op.request != nil || op.list != nil || op.done != nil || !op.waiters.Empty() {
		op.finish()
		return
	}
	op.team.inTransit--
	if r := op.request; r != nil {
		r.outcome = outcomeOf(op.peer, op.Tag, op.Size)
		op.job.receivers.put(op)
	} else {
		op.onFabric, op.finished, op.status = false, true, Status{op.peer, op.Tag, op.Size}
	}
}

// take returns the free operation, ready for the fabric but for its envelope.
func (p *receiverPool) take(t *Team, buf []byte, src, tag int) *operation {
	op := p.free
	p.free, op.team, op.Buf = op.next, t, buf
	op.peer, op.tag, op.onFabric, p.taken = src, tag, true, true
	return op
}

func (p *receiverPool) put(op *operation) {
	op.Buf, op.request, op.next, p.free = nil, nil, p.free, op
	op.onFabric = false
	op.generation++
}

// retire lets a request keep an operation.
func (p *receiverPool) retire(op *operation) {
	op.pooled, op.next = false, nil
	if p.retired++; 2*p.retired > len(p.all) {
		p.all, p.retired = slices.DeleteFunc(p.all, func(op *operation) bool { return !op.pooled }), 0
	}
}

// enlist adds the plain receives that wait to their teams' lists.
func (p *receiverPool) enlist() {
	if !p.taken {
		return
	}
	p.taken = false
	var waiting []*operation
	for _, op := range p.all {
		if op.onFabric && op.list == nil {
			waiting = append(waiting, op)
		}
	}
	slices.SortFunc(waiting, func(a, b *operation) int { return cmp.Or(a.peer-b.peer, a.tag-b.tag) }) // for reports
	for _, op := range waiting {
		op.next = nil
		op.team.active.add(op)
	}
}
