//go:build ugni && linux && cgo

package ugni

// Ranks of one node exchange frames through shared memory, unless WEFT_SHM is off on either.
//
// Their one-sided access still goes through the device, whose atomics are not atomic against the
// processor's. That needs a bound endpoint, but no mailbox and no answer from the peer. It needs no
// keepalive check either: the shm link notices a death, and so does the next access.

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

var _ fabric.Mapper = (*rank)(nil)

// Share implements [fabric.Mapper].
func (r *rank) Share(n int) (fabric.Shared, error) { return r.nic.node.Share(n) }

// Map implements [fabric.Mapper].
func (r *rank) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	return r.nic.node.Map(ctx, key)
}

// connectFrames is how the engine asks for a connection. The peer's address decides the link.
func (n *nic) connectFrames(id int) {
	p := n.connect(id)
	p.wantsFrames = true
	if p.onNode {
		p.connectOnNode()
	}
}

func (p *peer) connectOnNode() {
	if n := p.nic; p.id == n.cfg.Rank {
		n.node.ConnectSelf()
	} else {
		n.node.Connect(p.id, p.address.Node)
	}
}

// reportFailuresOnNode tells the engine of the peers on this node that the device could not reach.
// It must follow a poll in which no link found work. The shm link has then delivered all that those
// peers had sent.
func (n *nic) reportFailuresOnNode() (worked bool) {
	for n.failedOnNode.Len() > 0 {
		n.failedOnNode.Pop().reportFailure()
		worked = true
	}
	return worked
}
