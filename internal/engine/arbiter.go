package engine

// What a link has no room for waits on its endpoint: a bundle, control frames, pending
// sends and streams. The arbiter is the queue of such endpoints, and each poll gives every
// one of them a turn. Early fetches wait there too.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// In one turn an endpoint starts at most this many sends, and sends this many
// fragments. The two have a share each, so neither a flood of new messages nor
// a huge one holds up the other.
const (
	sendQuantum     = 64
	fragmentQuantum = 16
)

// schedule puts the endpoint in the arbiter's queue if it has something to send.
func (ep *endpoint) schedule() {
	if ep.conn != nil && ep.hasBacklog() {
		ep.joinArbiter()
	}
}

func (ep *endpoint) joinArbiter() {
	if !ep.scheduled {
		ep.scheduled = true
		ep.engine.arbiter.Push(ep)
	}
}

func (ep *endpoint) hasBacklog() bool {
	return ep.bundled+ep.control.Len() > 0 || !ep.byeSent && ep.pending.Len()+ep.streams.Len()+ep.early.Len() > 0
}

// arbitrate gives one turn to every endpoint that is waiting, and reports
// whether any sent a frame.
func (e *Engine) arbitrate() (worked bool) {
	// Endpoints may compete for room in one link. So those that have sent something
	// rejoin the queue behind those that could not.
	served := e.served[:0]
	for range e.arbiter.Len() {
		ep := e.arbiter.Pop()
		if ep.conn != nil && ep.serve() {
			served = append(served, ep)
		} else {
			ep.scheduled = false
			ep.schedule()
		}
	}
	for _, ep := range served {
		ep.scheduled = false
		ep.schedule()
	}
	e.served = served
	return len(served) > 0
}

// serve is one endpoint's turn.
func (ep *endpoint) serve() (worked bool) {
	worked = ep.bundled > 0 && ep.sendBundle(false)
	for ep.control.Len() > 0 {
		if ep.sendFrame(ep.control.Front(), nil, false) == link.Busy {
			return worked
		}
		ep.control.Pop()
		worked = true
	}
	if ep.byeSent {
		return worked
	}
	if ep.fetchEarly(ep.engine.polls) { // which may fail the peer, and so empty every queue
		worked = true
	}
	// When the link takes less than a full turn, whichever queue goes first gets
	// all of it. So the pending sends and the streams take turns to go first.
	var started, streamed bool
	if ep.streamsFirst {
		streamed = ep.serveStreams()
		started = ep.servePending()
		ep.streamsFirst = !streamed
	} else {
		started = ep.servePending()
		streamed = ep.serveStreams()
		ep.streamsFirst = started
	}
	return worked || started || streamed
}

// servePending starts the oldest pending sends.
func (ep *endpoint) servePending() (worked bool) {
	for left := min(ep.pending.Len(), sendQuantum); left > 0; left-- {
		s := ep.pending.Front()
		if !ep.startSend(s, left > 1 && s.op.Flags&fabric.More != 0) {
			break
		}
		ep.pending.Pop()
		ep.engine.stats.pending.add(-1)
		worked = true
	}
	return worked
}

// serveStreams sends the oldest stream until it ends or fills its window.
func (ep *endpoint) serveStreams() (worked bool) {
	for left := fragmentQuantum; left > 0 && ep.streams.Len() > 0; left-- {
		s := ep.streams.Front()
		if !ep.sendFragment(s) {
			break
		}
		worked = true
		switch {
		case ep.nextFragment(s) == 0:
			ep.streams.Pop()
			s.streaming = false
			ep.completeIfDone(s)
		case left == 1:
			ep.streams.Push(ep.streams.Pop()) // it has had a whole turn
		}
	}
	return worked
}

// sendControl sends a control frame, which has no payload. Such frames keep their
// order among themselves, and go ahead of any message that is waiting.
func (ep *endpoint) sendControl(k kind, number int, id uint64) {
	if ep.conn == nil && ep.err != nil || ep.byeSent {
		return
	}
	h := link.Header{Word: k.word() | uint64(number), ID: id}
	if ep.conn == nil || ep.control.Len() > 0 || ep.sendFrame(h, nil, false) == link.Busy {
		ep.control.Push(h)
		ep.schedule()
	}
}
