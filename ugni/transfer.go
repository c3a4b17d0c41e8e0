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

	op       *fabric.Op // nil for a put that has completed early
	id       uint64     // of a fetch
	epoch    *epoch     // of a put or an atomic
	command  gni.Command
	operands [2]uint64
	word     [pulseSize]byte

	memory   *gni.Memory // buf, if it is registered
	bouncing bool        // there is no use in trying to register it
	cut      int         // bytes that have been given to posts
	posts    int         // that have not ended
	err      error
}

type transferKind uint8

const (
	kindFetch transferKind = iota // a get for the engine
	kindPulse                     // a get for the patrol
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
	n.active = true
	if p.state != connected {
		p.held.Push(t)
		return
	}
	n.waiting.Push(t)
	n.launch()
}

// launch gives the device what it will take. Transfers get one post each in
// turn, so that a huge one holds up no other.
func (n *nic) launch() {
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
		if t.cut < len(t.buf) {
			n.waiting.Push(t)
		}
		n.submit(q)
	}
}

// abandon drops the rest of a transfer whose peer has failed.
func (n *nic) abandon(t *transfer) {
	t.cut, t.err = len(t.buf), t.peer.err
	n.settle(t)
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

// settle ends a transfer of which nothing remains.
func (n *nic) settle(t *transfer) {
	if t.posts > 0 || t.cut < len(t.buf) {
		return
	}
	if t.memory != nil {
		n.giveBack(t.memory)
	}
	n.finished.Push(t)
}

// reportTransfers tells the owners of those that have ended.
func (n *nic) reportTransfers() (worked bool) {
	for n.finished.Len() > 0 {
		t := n.finished.Pop()
		p := t.peer
		switch {
		case t.kind == kindPulse:
			p.pulseRead(t)
		case t.kind == kindFetch && t.err == nil && p.state != closed:
			p.receiver.Fetched(t.id, nil) // one that fails ends with its peer
		case t.op != nil:
			t.op.Err = t.err
			n.done.Push(t.op)
		}
		if t.epoch != nil {
			t.epoch.writes--
			p.settleEpochs()
		}
		worked = worked || t.kind != kindPulse
		*t = transfer{}
		n.spare.Put(t)
	}
	return worked
}
