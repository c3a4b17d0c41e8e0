package scaffold

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/flush"
)

// A Request says who waits for an operation of the library. For one that the back end starts
// for itself, it is zero.
type Request struct {
	Op    *fabric.Op // the caller's, except for a flush
	Flush Flush

	backlog *Backlog // whose later flushes wait for the request, or nil
	group   flush.Group
}

// Join makes the later flushes of b wait for a request that is pending.
func (q *Request) Join(b *Backlog) { q.backlog, q.group = b, b.Join() }

// Detach ends the request with err, for all that wait for it, and leaves it zero. It returns the
// Op that has thereby completed, if any, for [Rank.Complete]. If the request had joined a
// backlog, the back end then starts the flushes that are ready there.
func (q *Request) Detach(err error) *fabric.Op {
	op := q.Op
	if op != nil {
		op.Err = err
	}
	if q.backlog != nil {
		q.backlog.Leave(q.group)
	}
	if f := &q.Flush; f.call != nil {
		if err == nil {
			f.backlog.completed = max(f.backlog.completed, f.covers)
		}
		op = f.call.End(err)
	}
	*q = Request{}
	return op
}

// A Table holds a back end's requests, of type Q, and recycles them so that an operation
// allocates nothing. Their ids count from one, in the order in which New made them. C reports
// completions by id, and an Op's Handle is its request's id.
type Table[Q any] struct {
	New   func() *Q
	All   []*Q // whether in use or spare
	spare []*Q
}

// Get returns a request as it was Put, or a new one.
func (t *Table[Q]) Get() *Q {
	last := len(t.spare) - 1
	if last < 0 {
		t.All = append(t.All, t.New())
		return t.All[len(t.All)-1]
	}
	q := t.spare[last]
	t.spare = t.spare[:last]
	return q
}

// Put takes back a request that the library does not have.
func (t *Table[Q]) Put(q *Q) { t.spare = append(t.spare, q) }

// Find returns the request with an id, or nil if there is none.
func (t *Table[Q]) Find(id uintptr) *Q {
	if id-1 >= uintptr(len(t.All)) {
		return nil
	}
	return t.All[id-1]
}

// InUse returns the number of requests that have not been Put.
func (t *Table[Q]) InUse() int { return len(t.All) - len(t.spare) }

// Idle reports whether no request is in use.
func (t *Table[Q]) Idle() bool { return len(t.spare) == len(t.All) }
