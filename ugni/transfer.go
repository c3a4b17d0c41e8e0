//go:build ugni && linux && cgo

package ugni

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

// A transfer is one access to a peer's memory, of any size and alignment. It is
// cut into posts, which the device may finish in any order.
type transfer struct {
	kind   transferKind
	peer   *peer
	buf    []byte
	remote gni.Place

	done   func(error) // of a put, a get or an atomic
	id     uint64      // of a fetch, or of the fetch that it confirms
	atomic fabric.Atomic
	word   [heartbeatSize]byte // the buf of a heartbeat read

	lease    *lease // on buf, if it is registered
	refusal  error  // why buf could not be registered
	assigned int    // bytes that have been given to posts
	posts    int    // that have not ended
	err      error
}

type transferKind uint8

const (
	kindFetch     transferKind = iota // a get for the engine
	kindHeartbeat                     // a get for the keepalive check
	kindConfirm                       // a get of the heartbeat after a fetch
	kindGet
	kindPut
	kindAtomic
)

func (p *peer) newTransfer(kind transferKind, buf []byte, remote gni.Place) *transfer {
	t := p.nic.spare.Get()
	*t = transfer{kind: kind, peer: p, buf: buf, remote: remote}
	return t
}

// start posts as much of t as can go now.
func (p *peer) start(t *transfer) {
	n := p.nic
	n.backoff.Reset()
	if !p.takesPosts() {
		p.held.Push(t)
		return
	}
	n.waiting.Push(t)
	n.postWaiting()
}

// postWaiting gives the device what it will take. Transfers get one post each in
// turn, so that a huge one holds up no other.
func (n *nic) postWaiting() {
	for range n.refused.Len() {
		n.submit(n.refused.Pop())
	}
	for n.waiting.Len() > 0 && len(n.freePosts) > 0 && n.refused.Len() == 0 {
		t := n.waiting.Pop()
		if t.peer.err != nil {
			n.abandon(t)
			continue
		}
		q := n.nextPost(t)
		if t.assigned < len(t.buf) {
			n.waiting.Push(t)
		}
		n.submit(q)
	}
}

// abandon drops the rest of a transfer whose peer has failed.
func (n *nic) abandon(t *transfer) {
	t.assigned, t.err = len(t.buf), t.peer.err
	n.finishIfDone(t)
}

// abandonTransfers drops all that the device has not been given for p.
func (n *nic) abandonTransfers(p *peer) {
	for p.held.Len() > 0 {
		n.abandon(p.held.Pop())
	}
	for range n.waiting.Len() {
		if t := n.waiting.Pop(); t.peer == p {
			n.abandon(t)
		} else {
			n.waiting.Push(t)
		}
	}
	for range n.refused.Len() {
		n.submit(n.refused.Pop())
	}
}

// finishIfDone queues a transfer to be reported, once all its bytes have had a post and all
// its posts have ended.
func (n *nic) finishIfDone(t *transfer) {
	if t.posts > 0 || t.assigned < len(t.buf) {
		return
	}
	if t.lease != nil {
		n.registry.release(t.lease)
	}
	n.finished.Push(t)
}

// reportTransfers reports the transfers that have ended, to whoever started each.
func (n *nic) reportTransfers() (worked bool) {
	for n.finished.Len() > 0 {
		t := n.finished.Pop()
		p := t.peer
		switch {
		case t.kind == kindHeartbeat:
			p.readingHeartbeat = false
			p.checkHeartbeat(t)
		case t.kind == kindFetch && t.err == nil:
			// A fetch fails only when its peer does, and the engine learns of that from reportFailures.
			p.confirmFetch(t.id)
		case t.kind == kindConfirm && p.checkHeartbeat(t):
			p.receiver.Fetched(t.id, nil)
		case t.done != nil:
			t.done(t.err)
		}
		worked = worked || t.kind != kindHeartbeat
		*t = transfer{}
		n.spare.Put(t)
	}
	return worked
}
