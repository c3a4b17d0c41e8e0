package rules

import "github.com/weft-hpc/weft/fabric"

// An rmaChecker is a checker that is also a [fabric.RMA].
type rmaChecker struct {
	*checker
	rma     fabric.RMA
	remotes map[fabric.Remote]int // how often each is attached
}

func (r *rmaChecker) Native(kind fabric.AtomicKind, width int) bool {
	r.enter("Native")
	defer r.leave()
	return r.rma.Native(kind, width)
}

func (r *rmaChecker) Alloc(n int) (fabric.Region, error) {
	r.enter("Alloc")
	defer r.leave()
	if n <= 0 {
		breach("Alloc of %d bytes", n)
	}
	return r.rma.Alloc(n)
}

func (r *rmaChecker) Free(region fabric.Region) {
	r.enter("Free")
	defer r.leave()
	r.rma.Free(region)
}

func (r *rmaChecker) Attach(peer int, key []byte) (fabric.Remote, error) {
	r.enter("Attach")
	defer r.leave()
	r.checkPeer(peer, 0)
	remote, err := r.rma.Attach(peer, key)
	if err == nil {
		r.remotes[remote]++
	}
	return remote, err
}

func (r *rmaChecker) Detach(remote fabric.Remote) {
	r.enter("Detach")
	defer r.leave()
	if !release(r.remotes, remote) {
		breach("Detach of a Remote that is not attached")
	}
	r.rma.Detach(remote)
}

// access begins a put, a get or an atomic.
func (r *rmaChecker) access(method string, op *fabric.Op, remote fabric.Remote, offset int) {
	r.start(method, op)
	r.checkPeer(op.Peer, 0)
	if r.remotes[remote] == 0 {
		breach("%s on a Remote that is not attached", method)
	}
	if len(op.Buf) == 0 || offset < 0 {
		breach("%s of %d bytes at offset %d", method, len(op.Buf), offset)
	}
}

func (r *rmaChecker) Put(op *fabric.Op, remote fabric.Remote, offset int) bool {
	r.access("Put", op, remote, offset)
	return r.started(op, r.rma.Put(op, remote, offset))
}

func (r *rmaChecker) Get(op *fabric.Op, remote fabric.Remote, offset int) bool {
	r.access("Get", op, remote, offset)
	return r.started(op, r.rma.Get(op, remote, offset))
}

func (r *rmaChecker) Atomic(op *fabric.Op, remote fabric.Remote, offset int, a fabric.Atomic) bool {
	r.access("Atomic", op, remote, offset)
	if width := len(op.Buf); width != 4 && width != 8 || offset%width != 0 {
		breach("Atomic on %d bytes at offset %d", width, offset)
	}
	return r.started(op, r.rma.Atomic(op, remote, offset, a))
}

func (r *rmaChecker) FlushRemote(op *fabric.Op) bool {
	r.start("FlushRemote", op)
	r.checkPeer(op.Peer, fabric.AllPeers)
	return r.started(op, r.rma.FlushRemote(op))
}
