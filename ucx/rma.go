//go:build ucx && linux && cgo

package ucx

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

var _ fabric.RMA = (*rank)(nil)

// A region's key is its address, and then UCX's own key.
const addressSize = 8

// A remote is an attached region. Its key is unpacked on first use, so that a
// window connects only the ranks that use each other's memory.
type remote struct {
	rank    int
	peer    *peer // nil until first use
	address uint64
	packed  []byte
	key     ucp.Key
}

// Native implements [fabric.RMA].
func (r *rank) Native(kind fabric.AtomicKind, _ int) bool {
	if kind == fabric.AtomicAnd || kind == fabric.AtomicOr || kind == fabric.AtomicXor {
		return r.oneSided.Bitwise
	}
	return r.oneSided.Atomics
}

// Alloc implements [fabric.RMA].
func (r *rank) Alloc(n int) (fabric.Region, error) {
	m, err := r.worker.Alloc(n)
	if err != nil {
		return fabric.Region{}, fmt.Errorf("allocating %d bytes: %w", n, err)
	}
	r.handles++
	r.regions[r.handles] = m
	key := append(binary.BigEndian.AppendUint64(nil, m.Address), m.Key...)
	return fabric.Region{Bytes: m.Bytes, Key: key, Handle: r.handles}, nil
}

// Free implements [fabric.RMA].
func (r *rank) Free(region fabric.Region) {
	r.worker.Free(r.regions[region.Handle])
	delete(r.regions, region.Handle)
}

// Attach implements [fabric.RMA].
func (r *rank) Attach(rank int, key []byte) (fabric.Remote, error) {
	if len(key) <= addressSize {
		return 0, fmt.Errorf("a key of %d bytes is too short to be UCX's", len(key))
	}
	r.handles++
	handle := fabric.Remote(r.handles)
	r.remotes[handle] = &remote{rank: rank, address: binary.BigEndian.Uint64(key), packed: bytes.Clone(key[addressSize:])}
	return handle, nil
}

// Detach implements [fabric.RMA]. The key of a failed peer stays until Close, as
// UCX may still have a request that uses it.
func (r *rank) Detach(handle fabric.Remote) {
	if rem := r.remotes[handle]; rem.peer == nil || rem.peer.Err == nil {
		rem.key.Destroy()
		delete(r.remotes, handle)
	}
}

// Put implements [fabric.RMA].
func (r *rank) Put(op *fabric.Op, handle fabric.Remote, offset int) bool {
	return r.begin(r.newAccess(kindPut, op, handle, offset))
}

// Get implements [fabric.RMA].
func (r *rank) Get(op *fabric.Op, handle fabric.Remote, offset int) bool {
	return r.begin(r.newAccess(kindGet, op, handle, offset))
}

// Atomic implements [fabric.RMA].
func (r *rank) Atomic(op *fabric.Op, handle fabric.Remote, offset int, a fabric.Atomic) bool {
	q := r.newAccess(kindAtomic, op, handle, offset)
	q.atomic = a
	return r.begin(q)
}

func (r *rank) newAccess(k kind, op *fabric.Op, handle fabric.Remote, offset int) *request {
	rem := r.remotes[handle]
	if rem.peer == nil {
		rem.peer = r.peer(rem.rank)
	}
	if k != kindGet {
		rem.peer.Accesses.Issued++
	}
	q := r.newRequest(k, op, rem.peer)
	q.remote, q.offset = rem, offset
	return q
}

// prepareAccess gives a connected peer its endpoint for one-sided requests, and
// unpacks the request's key.
func (r *rank) prepareAccess(q *request) (err error) {
	p := q.peer
	switch {
	case p.accessEP != 0:
	case !r.oneSided.WithErrorHandling && p.handlesErrors:
		p.accessEP, err = r.newEndpoint(p, false)
	default:
		p.accessEP = p.ep
	}
	if err == nil && q.kind != kindFlushRemote && q.remote.key == 0 {
		q.remote.key, err = p.accessEP.UnpackKey(q.remote.packed)
	}
	return err
}

// access gives UCX a one-sided request.
func (q *request) access() ucp.Status {
	ep := q.peer.accessEP
	if q.kind == kindFlushRemote {
		return q.slot.Flush(ep)
	}
	buf, address, key := q.Op.Buf, q.remote.address+uint64(q.offset), q.remote.key
	switch q.kind {
	case kindPut:
		return q.slot.Put(ep, buf, address, key)
	case kindGet:
		return q.slot.Get(ep, buf, address, key)
	}
	return q.slot.Atomic(ep, q.atomic, len(buf), address, key)
}
