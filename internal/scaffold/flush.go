package scaffold

// A library's own flush covers what its transports have been given, but not a send that still
// waits for a match. So a flush first waits in its peer's Backlog for the earlier sends to
// complete, and only then does the back end give it to the library.

import "github.com/weft-hpc/weft/internal/flush"

// A Backlog is the operations of one kind on one peer, as far as flushes need to know them.
// It counts them so that a peer with nothing to flush is not asked, and need not be polling.
type Backlog struct {
	flush.Queue[Flush]
	Issued    uint64 // the back end counts each operation here as it starts
	completed uint64 // how many of those a successful flush has covered
}

// A Flush is the part of a [flush.Call] that concerns one peer.
type Flush struct {
	call    *flush.Call
	backlog *Backlog
	covers  uint64 // backlog.Issued, when the flush began
}

// AddFlush adds to call a part that flushes b, which is one of the peer's backlogs, unless there
// is nothing to flush. If it reports true, the back end starts a [Request] for f now. Otherwise
// any part waits in b, and the back end pops and starts it once it is ready.
func (p *Peer) AddFlush(call *flush.Call, b *Backlog) (f Flush, start bool) {
	if b.completed == b.Issued && (p.Err == nil || !p.Reason.Failed()) {
		return f, false
	}
	call.Add()
	f = Flush{call, b, b.Issued}
	if p.Err != nil || b.Idle() {
		return f, true
	}
	b.Push(f)
	return f, false
}
