//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	// bounceSize is the most that one FMA post moves.
	bounceSize = 4 << 10
	// directSize is where copying comes to cost more than registering.
	directSize = 16 << 10
	// rdmaSize is the most that one RDMA post moves. Its length has 32 bits.
	rdmaSize = 1 << 30

	maxTries = 16

	unit = gni.GetAlignment
)

// A post is one operation of the device. It uses the program's memory directly,
// by RDMA, or else its own registered bounce buffer, by FMA.
type post struct {
	slot   int
	bounce []byte
	place  gni.Place // of bounce

	transfer *transfer // nil while the post is free
	request  gni.Request
	direct   bool
	dst, src []byte // what to copy when it has succeeded
	tries    int
}

// nextPost cuts the next piece from t.
//
// A get must start and end on a multiple of unit in the peer's memory. A piece that does not is
// widened to whole units, and goes through the bounce buffer. So does a piece that cannot be
// registered, or is too short to be worth it.
func (n *nic) nextPost(t *transfer) *post {
	last := len(n.freePosts) - 1
	q := n.freePosts[last]
	n.freePosts = n.freePosts[:last]

	rest, remote := t.buf[t.assigned:], t.remote.Add(t.assigned)
	skew := int(remote.Address % unit)
	q.transfer, q.request = t, gni.Request{Local: q.place, Remote: remote}
	r := &q.request
	q.direct = len(rest) >= directSize && (t.kind == kindPut || skew == 0) && n.register(t, rest)
	var size int
	switch {
	case q.direct:
		size = min(len(rest), rdmaSize)
		r.Verb = gni.RDMAPut
		if t.kind != kindPut {
			r.Verb, size = gni.RDMAGet, size&^(unit-1)
		}
		r.Local, r.Length = t.lease.place.Add(t.assigned), size
		t.peer.direct++
	case t.kind == kindPut:
		size = copy(q.bounce, rest)
		r.Verb, r.Length = gni.FMAPut, size
	case t.kind == kindAtomic:
		size = len(rest)
		r.SetAtomic(t.atomic, size)
		q.dst, q.src = rest, q.bounce
	default:
		size = min(len(rest), bounceSize-skew)
		r.Verb, r.Remote, r.Length = gni.FMAGet, remote.Add(-skew), (skew+size+unit-1)&^(unit-1)
		q.dst, q.src = rest[:size], q.bounce[skew:]
	}
	t.assigned += size
	t.posts++
	return q
}

// register registers t's buffer if it can, and reports whether an RDMA post can
// use rest, the part of that buffer which has had no post yet.
func (n *nic) register(t *transfer, rest []byte) bool {
	get := t.kind != kindPut
	if get && n.domain.Device == gni.Gemini && gni.AddressOf(rest)%unit != 0 {
		return false
	}
	worthTrying := t.refusal == nil || errors.Is(t.refusal, errShareUsed) && n.registry.hasRoom()
	if t.lease == nil && worthTrying {
		t.lease, t.refusal = n.registry.acquire(t.buf, get)
	}
	return t.lease != nil
}

// submit gives q to the device, keeps it for later, or ends it.
func (n *nic) submit(q *post) {
	p := q.transfer.peer
	if p.err == nil {
		switch posted, err := p.ep.Post(q.slot, &q.request); {
		case err != nil:
			p.fail(err)
		case !posted:
			n.refused.Push(q)
		}
	}
	if p.err != nil {
		n.retire(q, p.err)
	}
}

// postEnded handles the completion of a post.
func (n *nic) postEnded(c gni.Completion) {
	q := &n.posts[c.Slot]
	t := q.transfer
	p := t.peer
	q.tries++
	switch {
	case p.state == closed: // the buffer may be the program's again
		n.retire(q, p.err)
	case !c.Failed:
		copy(q.dst, q.src)
		n.retire(q, nil)
	case c.Recoverable && t.kind == kindAtomic: // a second try might apply it twice
		n.retire(q, fmt.Errorf("the atomic operation may or may not have taken effect: %w", c.Err()))
	case c.Recoverable && q.tries < maxTries:
		n.submit(q)
	default:
		p.fail(c.Err())
		n.retire(q, p.err)
	}
}

// retire frees a post, and records its error, if any, in its transfer.
func (n *nic) retire(q *post, err error) {
	t := q.transfer
	if q.direct {
		t.peer.direct--
	}
	q.transfer, q.dst, q.src, q.tries = nil, nil, nil, 0
	n.freePosts = append(n.freePosts, q)
	if err != nil {
		t.err = err
	}
	t.posts--
	n.finishIfDone(t)
}
