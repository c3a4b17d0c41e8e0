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

	conn    link.Conn   // nil until connected, and after a failure
	getter  link.Getter // conn, if it can get
	limits  link.Limits
	copied  int // limits.Copied, or negative unless conn can take messages
	traffic *linkTraffic
	err     *fabric.PeerError // set once the peer has failed or said bye

	// What waits for the connection.
	bundler
	control      fifo.Queue[link.Header]
	pending      fifo.Queue[*outbound] // sends whose envelope has not left
	streams      fifo.Queue[*outbound] // sends with data to go
	scheduled    bool                  // it is in the arbiter's queue
	streamsFirst bool                  // streams go before pending in its next turn

	nextID uint64
	sends  map[uint64]*outbound // those that have left pending, by our id
	recvs  map[uint64]*inbound  // those whose data is on its way, by the peer's id

	credit  int  // bytes that we may send unasked
	lent    int  // bytes that the peer may, as far as we have seen
	starved bool // it is in flowControl.starved

	flushes flushState

	saidBye, heardBye bool
}

// firstID is just below the wrap, so that every run crosses it.
const firstID = math.MaxUint64 - 100

// endpointTable finds an endpoint by rank in two steps, so that its memory
// follows the peers in use rather than the size of the job.
type endpointTable struct {
	pages  []*[pageSize]*endpoint
	all    []*endpoint
	latest *endpoint // to which a message has been sent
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

func (e *Engine) newEndpoint(peer int) *endpoint {
	ep := &endpoint{engine: e, peer: peer, copied: -1, nextID: firstID, credit: initialCredit, lent: initialCredit}
	e.endpoints.add(ep)
	return ep
}

// endpoint returns the endpoint for a peer that we are about to send to.
func (e *Engine) endpoint(peer int) *endpoint {
	ep := e.endpoints.get(peer)
	if ep == nil {
		ep = e.newEndpoint(peer)
		e.connect(peer)
	}
	return ep
}

// fail handles the end of the connection.
func (ep *endpoint) fail(cause error) {
	if ep.conn != nil {
		ep.conn.Close()
		ep.conn, ep.getter = nil, nil
	}
	ep.control, ep.bundler = fifo.Queue[link.Header]{}, bundler{}
	if ep.err == nil {
		ep.purge(cause)
		ep.engine.failures = append(ep.engine.failures, ep.err)
	}
}

// purge completes, with an error, every operation that needs the peer.
func (ep *endpoint) purge(cause error) {
	e := ep.engine
	ep.err, ep.copied, e.anyGone = &fabric.PeerError{Rank: ep.peer, Err: cause}, -1, true
	if ep.heardBye && ep.conn != nil && len(ep.sends)+len(ep.recvs) > 0 {
		// The link may still be using these operations' buffers.
		ep.conn.Close()
		ep.conn, ep.getter = nil, nil
	}

	lost := len(ep.sends)+ep.pending.Len() > 0
	for _, s := range ep.sends {
		e.complete(s.op, ep.err)
	}
	for ep.pending.Len() > 0 {
		e.complete(ep.pending.Pop().op, ep.err)
		e.stats.pending.add(-1)
	}
	ep.sends, ep.streams = nil, fifo.Queue[*outbound]{}
	ep.purgeFlushes(lost || !ep.heardBye)

	for _, r := range ep.recvs {
		if r.op != nil {
			e.complete(r.op, ep.err)
			e.freeTransfer(r)
		}
	}
	ep.recvs = nil
	for i := range e.posted {
		for _, op := range e.posted[i].from(ep.peer) {
			e.Cancel(op)
			e.complete(op, ep.err)
		}
	}
}
