package rules

import "github.com/weft-hpc/weft/fabric"

// An rmaChecker is the wrapper's [fabric.RMA].
type rmaChecker struct {
	c       *checker
	rma     fabric.RMA
	remotes map[fabric.Remote]int // how often each is attached
}

func (r *rmaChecker) Native(kind fabric.AtomicKind, width int) bool {
	r.c.enter("Native")
	defer r.c.leave()
	return r.rma.Native(kind, width)
}

func (r *rmaChecker) Alloc(n int) (fabric.Region, error) {
	r.c.enter("Alloc")
	defer r.c.leave()
	if n <= 0 {
		breach("Alloc of %d bytes", n)
	}
	return r.rma.Alloc(n)
}

func (r *rmaChecker) Free(region fabric.Region) {
	r.c.enter("Free")
	defer r.c.leave()
	r.rma.Free(region)
}

func (r *rmaChecker) Attach(peer int, key []byte) (fabric.Remote, error) {
	r.c.enter("Attach")
	defer r.c.leave()
	r.c.checkPeer(peer, 0)
	remote, err := r.rma.Attach(peer, key)
	if err == nil {
		r.remotes[remote]++
	}
	return remote, err
}

func (r *rmaChecker) Detach(remote fabric.Remote) {
	r.c.enter("Detach")
	defer r.c.leave()
	if !release(r.remotes, remote) {
		breach("Detach of a Remote that is not attached")
	}
	r.rma.Detach(remote)
}

// access begins a put, a get or an atomic.
func (r *rmaChecker) access(method string, op *fabric.Op, remote fabric.Remote, offset int) {
	r.c.start(method, op)
	r.c.checkPeer(op.Peer, 0)
	if r.remotes[remote] == 0 {
		breach("%s on a Remote that is not attached", method)
	}
	if len(op.Buf) == 0 || offset < 0 {
		breach("%s of %d bytes at offset %d", method, len(op.Buf), offset)
	}
}

func (r *rmaChecker) Put(op *fabric.Op, remote fabric.Remote, offset int) bool {
	r.access("Put", op, remote, offset)
	return r.c.started(op, r.rma.Put(op, remote, offset))
}

func (r *rmaChecker) Get(op *fabric.Op, remote fabric.Remote, offset int) bool {
	r.access("Get", op, remote, offset)
	return r.c.started(op, r.rma.Get(op, remote, offset))
}

func (r *rmaChecker) Atomic(op *fabric.Op, remote fabric.Remote, offset int, a fabric.Atomic) bool {
	r.access("Atomic", op, remote, offset)
	if width := len(op.Buf); width != 4 && width != 8 || offset%width != 0 {
		breach("Atomic on %d bytes at offset %d", width, offset)
	}
	return r.c.started(op, r.rma.Atomic(op, remote, offset, a))
}

func (r *rmaChecker) FlushRemote(op *fabric.Op) bool {
	r.c.start("FlushRemote", op)
	r.c.checkPeer(op.Peer, fabric.AllPeers)
	return r.c.started(op, r.rma.FlushRemote(op))
}
