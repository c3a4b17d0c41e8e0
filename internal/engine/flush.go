package engine

// Flushing. When the sends before a flush have ended, the endpoint asks its peer:
//
//	flush  →
//	       ←  flushed
//
// Frames arrive in order, so the answer shows that the link holds nothing sent before.

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/flush"
)

// flushState holds an endpoint's pending flushes.
type flushState struct {
	flush.Queue[*flush.Call]                         // those that wait for earlier sends
	asked                    fifo.Queue[*flush.Call] // those that wait for the peer's answer
}

// Flush implements [fabric.Fabric].
func (e *Engine) Flush(op *fabric.Op) bool {
	call := e.flushCalls.Begin(op)
	if op.Peer == fabric.AllPeers {
		for _, ep := range e.endpoints.all {
			if ep.err == nil {
				ep.startFlush(call)
			}
		}
	} else if ep := e.endpoints.get(op.Peer); ep != nil {
		if ep.err == nil {
			ep.startFlush(call)
		} else if !ep.byeReceived {
			op.Err = ep.err
		}
	}
	return call.End(nil) != nil
}

func (ep *endpoint) startFlush(call *flush.Call) {
	call.Add()
	ep.flushes.Push(call)
	ep.askFlushes()
}

// leaveGroup counts a send as ended, for the flushes that wait for it.
func (ep *endpoint) leaveGroup(g flush.Group) {
	ep.flushes.Leave(g)
	ep.askFlushes()
}

// askFlushes sends a frame for each flush that no longer waits for a send.
func (ep *endpoint) askFlushes() {
	for ep.flushes.Ready() {
		ep.flushes.asked.Push(ep.flushes.Pop())
		ep.sendControl(kindFlush, 0, 0)
	}
}

func (ep *endpoint) onFlushed() error {
	if ep.flushes.asked.Len() == 0 {
		return errors.New("an answer to a flush that was not asked")
	}
	ep.endFlush(ep.flushes.asked.Pop(), nil)
	return nil
}

func (ep *endpoint) endFlush(call *flush.Call, err error) {
	if op := call.End(err); op != nil {
		ep.engine.complete(op, op.Err)
	}
}

// purgeFlushes ends the endpoint's flushes, and gives them its error if failed is set. They
// succeed when the peer says bye with no send outstanding, since the peer then needs nothing
// more from us.
func (ep *endpoint) purgeFlushes(failed bool) {
	var err error
	if failed {
		err = ep.err
	}
	for ep.flushes.asked.Len() > 0 {
		ep.endFlush(ep.flushes.asked.Pop(), err)
	}
	ep.flushes.LeaveAll()
	for ep.flushes.Ready() {
		ep.endFlush(ep.flushes.Pop(), err)
	}
}
