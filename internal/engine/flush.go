package engine

// Flush groups. Each send that does not complete at once joins its endpoint's
// open group, and a flush closes that group. When a group and all before it
// have emptied:
//
//	flush  →
//	       ←  flushed
//
// The answer shows that the link holds nothing that was sent before.

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
)

type flushState struct {
	open   *flushGroup
	closed fifo.Queue[*flushGroup] // wait for their sends
	asked  fifo.Queue[*flushGroup] // wait for the answer
}

type flushGroup struct {
	sends int
	flush *flush // nil while the group is open
}

// A flush is one Op, which may wait for a group on each of several endpoints.
type flush struct {
	op     *fabric.Op
	groups int
	err    error
}

// Flush implements [fabric.Fabric].
func (e *Engine) Flush(op *fabric.Op) bool {
	f := &flush{op: op}
	op.Handle, op.Err = handleFixed, nil
	if op.Peer == fabric.AllPeers {
		for _, ep := range e.endpoints.all {
			if ep.err == nil {
				ep.closeGroup(f)
			}
		}
	} else if ep := e.endpoints.get(op.Peer); ep != nil {
		if ep.err == nil {
			ep.closeGroup(f)
		} else if !ep.heardBye {
			op.Err = ep.err
		}
	}
	return f.groups == 0
}

// join counts a send in the open group.
func (s *flushState) join() *flushGroup {
	if s.open == nil {
		s.open = new(flushGroup)
	}
	s.open.sends++
	return s.open
}

func (ep *endpoint) closeGroup(f *flush) {
	g := ep.flushes.join()
	ep.flushes.open = nil
	g.flush = f
	f.groups++
	ep.flushes.closed.Push(g)
	ep.leaveGroup(g)
}

func (ep *endpoint) leaveGroup(g *flushGroup) {
	g.sends--
	s := &ep.flushes
	for s.closed.Len() > 0 && s.closed.Front().sends == 0 {
		s.asked.Push(s.closed.Pop())
		ep.sendControl(kindFlush, 0, 0)
	}
}

func (ep *endpoint) onFlushed() error {
	if ep.flushes.asked.Len() == 0 {
		return errors.New("an answer to a flush that was not asked")
	}
	ep.finishGroup(ep.flushes.asked.Pop())
	return nil
}

func (ep *endpoint) finishGroup(g *flushGroup) {
	f := g.flush
	if f.groups--; f.groups == 0 {
		ep.engine.complete(f.op, f.err)
	}
}

// purgeFlushes ends the endpoint's groups, with its error if failed. They
// succeed when a peer says bye with nothing outstanding, as it then needs no
// more from us.
func (ep *endpoint) purgeFlushes(failed bool) {
	for _, q := range []*fifo.Queue[*flushGroup]{&ep.flushes.asked, &ep.flushes.closed} {
		for q.Len() > 0 {
			g := q.Pop()
			if failed {
				g.flush.err = ep.err
			}
			ep.finishGroup(g)
		}
	}
}
