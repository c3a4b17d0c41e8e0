package engine

import (
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
)

// An endpoint is everything that the Engine knows about one peer. It is made
// when either side first sends.
type endpoint struct {
	engine *Engine
	peer   int

	conn      link.Conn   // nil until connected, and after a failure
	dialing   bool        // this rank has asked for conn, and awaits it
	getter    link.Getter // conn, if it can get
	taker     link.Taker  // likewise, if it is one
	pusher    link.Pusher // likewise
	limits    link.Limits
	maxCopied int // limits.Copied while conn can take messages, and otherwise negative
	traffic   *linkTraffic
	err       *fabric.PeerError // set once the peer has failed or sent its bye

	// What waits for room on the connection.
	bundler
	control      fifo.Queue[link.Header] // frames with no payload
	pending      pendingQueue            // sends whose first frame has not left
	streams      fifo.Queue[*outbound]   // sends with a fragment ready to go
	scheduled    bool                    // it is in the arbiter's queue
	streamsFirst bool                    // streams go before pending in its next turn

	nextID uint64
	sends  map[uint64]*outbound   // those that have started and not completed, by our id
	recvs  map[uint64]*inbound    // those whose data is on its way, by the peer's id
	early  fifo.Queue[earlyFetch] // those whose data may be fetched before they match

	credit     int  // bytes that we may send unasked
	peerCredit int  // the peer's credit, less what we have received from it
	starved    bool // it is in flowControl.starved

	flushes flushState

	byeSent, byeReceived bool
}

// firstID is just below where ids wrap around to zero, so that every run tests that case.
const firstID = math.MaxUint64 - 100

// endpointTable finds an endpoint by rank in two steps, so that its memory
// follows the peers in use rather than the size of the job.
type endpointTable struct {
	pages  []*[pageSize]*endpoint
	all    []*endpoint
	latest *endpoint // the last that Send looked up, which may be nil
}

const pageSize = 64

func (t *endpointTable) get(peer int) *endpoint {
	if i := uint(peer) / pageSize; i < uint(len(t.pages)) && t.pages[i] != nil {
		return t.pages[i][uint(peer)%pageSize]
	}
	return nil
}

func (t *endpointTable) add(ep *endpoint) {
	i := ep.peer / pageSize
	if short := i + 1 - len(t.pages); short > 0 {
		t.pages = append(t.pages, make([]*[pageSize]*endpoint, short)...)
	}
	if t.pages[i] == nil {
		t.pages[i] = new([pageSize]*endpoint)
	}
	t.pages[i][ep.peer%pageSize] = ep
	t.all = append(t.all, ep)
}

// ensureEndpoint returns a peer's endpoint, which it makes if there is none.
func (e *Engine) ensureEndpoint(peer int) *endpoint {
	ep := e.endpoints.get(peer)
	if ep == nil {
		ep = &endpoint{engine: e, peer: peer, maxCopied: -1, nextID: firstID, credit: initialCredit, peerCredit: initialCredit}
		e.endpoints.add(ep)
	}
	return ep
}

// endpoint returns the endpoint for a peer that we are about to send to. If that is new,
// it asks for the connection.
func (e *Engine) endpoint(peer int) *endpoint {
	ep := e.endpoints.get(peer)
	if ep == nil {
		ep = e.ensureEndpoint(peer)
		ep.dialing = true
		e.dials++
		e.connect(peer)
	}
	return ep
}

var _ link.Dialer = (*Engine)(nil)

// Dialing implements [link.Dialer].
func (e *Engine) Dialing() bool { return e.dials > 0 }

// endDial follows the opening of the connection, or its failure.
func (ep *endpoint) endDial() {
	if ep.dialing {
		ep.dialing = false
		ep.engine.dials--
	}
}

// MayHaveSentTo implements [link.PeerTracker].
func (e *Engine) MayHaveSentTo(peer int) bool { return e.endpoints.get(peer) != nil }

// disconnect closes the connection, after which the link uses none of our buffers.
func (ep *endpoint) disconnect() {
	if ep.conn != nil {
		ep.conn.Close()
		ep.conn, ep.getter, ep.taker, ep.pusher = nil, nil, nil, nil
	}
}

// fail ends the connection. It reports the peer as failed, unless that has been done
// already or the peer has sent its bye.
func (ep *endpoint) fail(cause error) {
	ep.endDial()
	ep.disconnect()
	ep.control, ep.bundler = fifo.Queue[link.Header]{}, bundler{}
	if ep.err == nil {
		ep.purge(cause)
		ep.engine.failures = append(ep.engine.failures, ep.err)
	}
}

// purge sets the endpoint's error, and completes with it every operation that needs
// the peer. Messages that have arrived whole can still be received.
func (ep *endpoint) purge(cause error) {
	e := ep.engine
	ep.err = &fabric.PeerError{Rank: ep.peer, Err: cause}
	ep.maxCopied, e.anyFailed = -1, true
	if e.accessor != nil {
		e.accessor.Abandon(ep.peer)
	}

	sendsFail := len(ep.sends)+ep.pending.Len() > 0
	for _, s := range ep.sends {
		e.complete(s.op, ep.err)
	}
	for ep.pending.Len() > 0 {
		e.complete(ep.pending.Pop().op, ep.err)
		e.stats.pending.add(-1)
	}
	ep.sends, ep.streams = nil, fifo.Queue[*outbound]{}
	ep.purgeFlushes(sendsFail || !ep.byeReceived)

	for _, r := range ep.recvs {
		if r.op != nil {
			e.complete(r.op, ep.err)
			e.freeInbound(r)
		}
	}
	ep.recvs, ep.early = nil, fifo.Queue[earlyFetch]{}
	for i := range e.posted {
		for _, op := range e.posted[i].Naming(ep.peer) {
			e.Cancel(op)
			e.complete(op, ep.err)
		}
	}
}
