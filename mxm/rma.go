//go:build mxm && linux && cgo

package mxm

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// oneSided is the Fabric of a job whose ranks all have an endpoint for accesses, with the same
// transport.
type oneSided struct {
	*rank
	remotes map[fabric.Remote]*remote
	handles uintptr // the last one given to a region or a remote
}

var _ fabric.RMA = (*oneSided)(nil)

// A remote is an attached region, whose key is MXM's and then its address.
type remote struct {
	peer    *peer
	key     libmxm.Key
	address uint64
}

const keySize = len(libmxm.Key{}) + 8

// maxLazyPuts bounds the copies that wait for MXM's acknowledgement.
const maxLazyPuts = 1024

// Native implements [fabric.RMA]. MXM has no bitwise atomics.
func (r *oneSided) Native(kind fabric.AtomicKind, _ int) bool {
	return kind == fabric.AtomicAdd || kind == fabric.AtomicSwap || kind == fabric.AtomicCompareSwap
}

// Alloc implements [fabric.RMA].
func (r *oneSided) Alloc(n int) (fabric.Region, error) {
	m, err := r.lib.Alloc(n)
	if err != nil {
		return fabric.Region{}, fmt.Errorf("allocating %d bytes: %w", n, err)
	}
	r.handles++
	r.regions[r.handles] = m
	return fabric.Region{Bytes: m.Bytes[:n:n], Key: binary.BigEndian.AppendUint64(m.Key[:], m.Address), Handle: r.handles}, nil
}

// Free implements [fabric.RMA].
func (r *oneSided) Free(region fabric.Region) {
	// A failed peer has not flushed, and may have an access under way.
	r.ReadDisconnects()
	if len(r.FailedPeers) == 0 {
		r.free(region.Handle)
	}
}

func (r *rank) free(handle uintptr) {
	m := r.regions[handle]
	if m == nil {
		return // Close has freed it
	}
	delete(r.regions, handle)
	if err := r.lib.Free(m); err != nil {
		r.Config.Logger.Warn("a window's memory could not be released", "bytes", len(m.Bytes), "cause", err)
	}
}

// Attach implements [fabric.RMA].
func (r *oneSided) Attach(owner int, key []byte) (fabric.Remote, error) {
	if len(key) != keySize {
		return 0, fmt.Errorf("a region's key has %d bytes on MXM, not %d", keySize, len(key))
	}
	r.handles++
	handle := fabric.Remote(r.handles)
	r.remotes[handle] = &remote{peer: r.watchedPeer(owner), key: libmxm.Key(key), address: binary.BigEndian.Uint64(key[keySize-8:])}
	return handle, nil
}

// Detach implements [fabric.RMA]. Each request has its own copy of the key.
func (r *oneSided) Detach(handle fabric.Remote) { delete(r.remotes, handle) }

func (r *oneSided) target(handle fabric.Remote, offset int) (*peer, libmxm.Target) {
	rem := r.remotes[handle]
	return rem.peer, libmxm.Target{Conn: rem.peer.conns[libmxm.Accesses], Address: rem.address + uint64(offset), Key: &rem.key}
}

// Put implements [fabric.RMA]. MXM may take hundreds of milliseconds to complete
// a plain put, so that is only for data that the slot can copy.
func (r *oneSided) Put(op *fabric.Op, handle fabric.Remote, offset int) bool {
	p, t := r.target(handle, offset)
	if p.Err != nil {
		return refuse(op, p)
	}
	p.Accesses.Issued++
	if len(op.Buf) > libmxm.InlineSize || r.lazyPuts >= maxLazyPuts {
		q := r.newRequest(kindPut, op, p)
		return r.submitted(q, q.slot.Access(libmxm.Put, t, op.Buf))
	}
	r.lazyPuts++
	q := r.newRequest(kindLazyPut, op, p)
	if !r.submitted(q, q.slot.Access(libmxm.LazyPut, t, op.Buf)) {
		q.Op, op.Err = nil, nil
	}
	return true
}

// Get implements [fabric.RMA].
func (r *oneSided) Get(op *fabric.Op, handle fabric.Remote, offset int) bool {
	p, t := r.target(handle, offset)
	if p.Err != nil {
		return refuse(op, p)
	}
	q := r.newRequest(kindFetch, op, p)
	return r.submitted(q, q.slot.Access(libmxm.Get, t, op.Buf))
}

// Atomic implements [fabric.RMA].
func (r *oneSided) Atomic(op *fabric.Op, handle fabric.Remote, offset int, a fabric.Atomic) bool {
	p, t := r.target(handle, offset)
	if p.Err != nil {
		return refuse(op, p)
	}
	p.Accesses.Issued++
	q := r.newRequest(kindFetch, op, p)
	return r.submitted(q, q.slot.Atomic(a, t, len(op.Buf)))
}

// FlushRemote implements [fabric.RMA].
func (r *oneSided) FlushRemote(op *fabric.Op) bool { return r.flush(libmxm.Accesses, op) }
