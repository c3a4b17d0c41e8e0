//go:build ucx && linux && cgo

package ucx

// UCX matches with lists. It walks one to cancel a receive, to match past a wildcard, and to
// find a message for a wildcard, and it never says that a message has arrived unmatched. That
// is fastest while the lists are short and no probe waits, which is usual. Otherwise the rank
// keeps queues of its own behind UCX's, as an adapter's overflow list is kept:
//
//	receives   A message tries those in UCX first. So one that is in UCX is older than any of
//	           ours that could take the same message.
//	messages   The rank claims all that UCX has left unmatched, and gives them to its own
//	           receives, or holds them. Those that it holds are older than any in UCX.

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

const (
	// longList is the length from which walking one of UCX's lists costs more than our own matching.
	longList = 256
	// fullTable is the number of requests that does the same to its hash table, of 1,024 lists.
	fullTable = 32 << 10
	// walksPerMove is how many steps of such a walk cost as much as moving one entry to our queues.
	walksPerMove = 64
)

// A heldMessage has UCX's handle as its Body.
type heldMessage = match.Message[uintptr]

// overflow holds the rank's own queues.
type overflow struct {
	posted    [fabric.Channels]match.Posted
	unmatched [fabric.Channels]match.Unmatched[uintptr]
	receives  int // in posted
	messages  int // in unmatched
	spare     freelist.List[heldMessage]

	watcher func(fabric.Envelope) // or nil

	// What the next poll has to report.
	done     fifo.Queue[*fabric.Op]
	arrivals fifo.Queue[fabric.Envelope]
}

// needsPoll reports whether a poll must call pollOverflow.
func (o *overflow) needsPoll() bool {
	return o.receives+o.done.Len()+o.arrivals.Len() > 0 || o.watcher != nil
}

// libraryLists is what the rank knows of UCX's lists.
type libraryLists struct {
	wildcards [fabric.Channels]int // pending receives that have one
	lastSeq   uint64               // counts the receives that have been posted
	walked    int                  // at most this many steps have been taken by cancellations in a long list

	searches uint        // of the unmatched messages, with a wildcard
	oldest   ucp.Message // the first of those messages, at the last look
}

// add notes a receive that is pending in UCX.
func (l *libraryLists) add(q *request) {
	l.lastSeq++
	q.seq = l.lastSeq
	if hasWildcard(&q.Op.Envelope) {
		q.wildcards = &l.wildcards[q.Op.Channel]
		*q.wildcards++
	}
}

func hasWildcard(want *fabric.Envelope) bool {
	return want.Peer == fabric.AnySource || want.Tag == fabric.AnyTag
}

// isPlain reports whether a receive or a probe is UCX's alone, as is usual. Otherwise the
// caller goes on to searchOverflow.
func (r *rank) isPlain(want *fabric.Envelope) bool {
	return !hasWildcard(want) && r.overflow.receives+r.overflow.messages == 0 && r.requests.InUse() < fullTable
}

// overflows reports whether a receive, if it has to wait, must do so in our own queue.
func (r *rank) overflows(want *fabric.Envelope) bool {
	posted := &r.overflow.posted[want.Channel]
	if hasWildcard(want) {
		return !posted.Empty() || r.lists.wildcards[want.Channel] >= longList
	}
	return r.requests.InUse() >= fullTable || !posted.Empty() && posted.Selects(match.KeyOf(want))
}

// searchOverflow is Probe or Claim among the messages that the rank holds. First it lets our own
// receives, which are older, have theirs. It also takes over UCX's unmatched messages if
// wildcards keep walking past the first of them.
func (r *rank) searchOverflow(want *fabric.Envelope, claim bool) (fabric.Message, bool) {
	if r.overflow.receives > 0 || hasWildcard(want) && r.oldestIsStale() {
		r.claimUnmatched()
	}
	if r.overflow.messages == 0 {
		return fabric.Message{}, false
	}
	return r.overflow.probe(want, claim)
}

// oldestIsStale looks now and then at UCX's first unmatched message, and reports whether that
// is still the same.
func (r *rank) oldestIsStale() bool {
	l := &r.lists
	l.searches++
	if l.searches%walksPerMove != 0 {
		return false
	}
	before := l.oldest
	l.oldest, _ = r.worker.Probe(0, 0, false)
	return l.oldest.Handle != 0 && l.oldest == before
}

// claimUnmatched takes all of UCX's unmatched messages, and reports whether there were any.
func (r *rank) claimUnmatched() (found bool) {
	o := &r.overflow
	for m, ok := r.probeLibrary(0, 0, true); ok; m, ok = r.probeLibrary(0, 0, true) {
		found = true
		k := match.KeyOf(&m.Envelope)
		if op := o.posted[m.Channel].Match(k); op != nil {
			o.receives--
			if r.RecvClaimed(m, op) {
				o.done.Push(op)
			}
			continue
		}
		held := o.spare.Get()
		held.Key, held.Size, held.Body = k, m.Size, m.Handle
		o.unmatched[m.Channel].Add(held)
		o.messages++
		if o.watcher != nil {
			o.arrivals.Push(m.Envelope)
		}
	}
	return found
}

// probe is Probe or Claim, among the messages that are held.
func (o *overflow) probe(want *fabric.Envelope, claim bool) (m fabric.Message, ok bool) {
	q := &o.unmatched[want.Channel]
	held := q.First(want)
	if held == nil {
		return m, false
	}
	m = held.Describe()
	m.Handle = held.Body
	if claim {
		o.spare.Put(q.Take(want))
		o.messages--
	}
	return m, true
}

func (o *overflow) post(op *fabric.Op) {
	o.posted[op.Channel].Post(op)
	o.receives++
}

// cancel withdraws a receive, and reports whether it was in our queue. It may be given any Op.
func (o *overflow) cancel(op *fabric.Op) bool {
	if !o.posted[op.Channel%fabric.Channels].Remove(op) {
		return false
	}
	o.receives--
	return true
}

// noteCancel follows a cancellation in UCX. Once those may have cost as much as it does to
// move a channel's receives to our own queue, it moves them.
func (r *rank) noteCancel(channel uint8) {
	l := &r.lists
	if pending := r.requests.InUse(); pending >= longList {
		l.walked += pending
	}
	if l.walked <= walksPerMove*len(r.requests.All) {
		return
	}
	l.walked = 0
	for _, op := range slices.Backward(r.withdrawReceives(channel)) {
		r.overflow.posted[channel].PostFirst(op)
		r.overflow.receives++
	}
}

// withdrawReceives takes back from UCX a channel's receives that have not matched. It goes
// oldest first, so that each is near the front of its list, and returns them in that order.
func (r *rank) withdrawReceives(channel uint8) (ops []*fabric.Op) {
	var listed []*request
	for _, q := range r.requests.All {
		if q.kind == kindRecv && q.Op.Channel == channel {
			listed = append(listed, q)
		}
	}
	slices.SortFunc(listed, func(a, b *request) int { return cmp.Compare(a.seq, b.seq) })
	for _, q := range listed {
		if q.slot.Cancel() {
			ops = append(ops, q.Op)
			r.recycle(q)
		}
	}
	return ops
}

// WatchUnmatched implements [match.Watcher].
func (r *rank) WatchUnmatched(arrived func(fabric.Envelope)) bool {
	r.overflow.watcher = arrived
	return true
}

// pollOverflow follows a poll of UCX, and reports whether it has done anything.
func (r *rank) pollOverflow() (worked bool) {
	o := &r.overflow
	worked = r.claimUnmatched() || o.done.Len()+o.arrivals.Len() > 0
	for o.done.Len() > 0 {
		r.Complete(o.done.Pop())
	}
	for o.arrivals.Len() > 0 {
		env := o.arrivals.Pop()
		if o.watcher != nil && !r.Closing {
			o.watcher(env)
		}
	}
	return worked
}

// overflowIsIdle reports whether pollOverflow has nothing to do. A message from this rank to
// itself arrives within its send, which UCX's next poll does not count as work.
func (r *rank) overflowIsIdle() bool {
	o := &r.overflow
	if o.needsPoll() {
		r.claimUnmatched()
	}
	return o.done.Len()+o.arrivals.Len() == 0
}

// failReceives withdraws our own receives that name a purged peer, and gives them its error.
func (o *overflow) failReceives(rank int, err error) (ops []*fabric.Op) {
	for i := range o.posted {
		ops = append(ops, o.posted[i].Naming(rank)...)
	}
	for _, op := range ops {
		o.cancel(op)
		op.Err = err
	}
	return ops
}
