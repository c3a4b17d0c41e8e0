package trace

import "github.com/weft-hpc/weft/internal/fifo"

// An arrow joins a send to its receive, or a post to its handler.
type arrow struct {
	tail, head anchor
	kind       Kind // of the event at its head
}

// An anchor is one end of an arrow.
type anchor struct {
	time        int64 // on its rank's clock: the end of a receive, or the start of any other event
	track, lane int32
}

// A route is a sender, a receiver and an envelope. Messages on one route match in order.
type route struct {
	from, to, tag int
	context       int64
	kind          Kind // of the events at the heads
}

// unpaired holds a route's tails or its heads, whichever are ahead.
type unpaired struct {
	areHeads bool
	anchors  fifo.Queue[anchor]
}

// A pairing finds the arrows. It takes each rank's events in order, and the ranks in any.
type pairing struct {
	routes map[route]*unpaired
	found  func(arrow)
}

func newPairing(found func(arrow)) *pairing { return &pairing{map[route]*unpaired{}, found} }

// add takes an event of a rank, which has the track of this index.
func (p *pairing) add(track, rank int, e *Event) {
	at := anchor{e.Start, int32(track), int32(e.Lane)}
	switch {
	case e.Kind == Send && e.Failure == "":
		p.pair(route{rank, e.Peer, e.Tag, e.Context, Recv}, at, false)
	case e.Kind == Recv && e.Failure == "":
		at.time = e.End
		p.pair(route{e.Peer, rank, e.Tag, e.Context, Recv}, at, true)
	case e.Kind == Post && e.Failure == "":
		p.pair(route{rank, e.Peer, e.Tag, e.Context, Handler}, at, false)
	case e.Kind == Handler: // one that failed has still taken its post
		p.pair(route{e.Peer, rank, e.Tag, e.Context, Handler}, at, true)
	}
}

// pair takes one end of an arrow, and makes the arrow if it has the other.
func (p *pairing) pair(r route, at anchor, isHead bool) {
	u := p.routes[r]
	if u == nil {
		u = &unpaired{areHeads: isHead}
		p.routes[r] = u
	}
	if u.areHeads == isHead {
		u.anchors.Push(at)
		return
	}
	if other := u.anchors.Pop(); isHead {
		p.found(arrow{other, at, r.kind})
	} else {
		p.found(arrow{at, other, r.kind})
	}
	if u.anchors.Len() == 0 {
		delete(p.routes, r)
	}
}
