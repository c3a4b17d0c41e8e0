package flush

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/freelist"
)

// A Call is one call of Flush or FlushRemote. It has a part for each peer that it waits for,
// and its Op completes with the last of them.
type Call struct {
	op    *fabric.Op
	parts int // that have not ended
	pool  *Pool
}

// A Pool recycles a fabric's Calls. Its zero value is ready to use.
type Pool struct {
	spare freelist.List[Call]
	calls int // that have begun and not completed
}

// InUse reports whether any Call has yet to complete.
func (p *Pool) InUse() bool { return p.calls > 0 }

// Begin returns a Call with one part, which belongs to the method that starts the flush.
// The method adds the other parts and then ends its own, so the Op cannot complete meanwhile.
func (p *Pool) Begin(op *fabric.Op) *Call {
	p.calls++
	c := p.spare.Get()
	*c = Call{op: op, parts: 1, pool: p}
	op.Err = nil
	return c
}

// Add counts one more part.
func (c *Call) Add() { c.parts++ }

// End ends a part, whose error, if any, becomes the Op's. If that was the last part, End
// recycles the Call and returns the Op, which has completed. Otherwise it returns nil.
func (c *Call) End(err error) *fabric.Op {
	op := c.op
	if err != nil {
		op.Err = err
	}
	c.parts--
	if c.parts > 0 {
		return nil
	}
	c.op = nil
	c.pool.calls--
	c.pool.spare.Put(c)
	return op
}
