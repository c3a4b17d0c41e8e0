//go:build ugni && linux && cgo

package ugni

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

var _ fabric.RMA = (*rank)(nil)

// A remote is an attached region. Its owner is connected on first use.
type remote struct {
	owner int
	place gni.Place
}

// Native implements [fabric.RMA].
func (r *rank) Native(kind fabric.AtomicKind, width int) bool {
	return r.nic.domain.Device.HasAtomic(kind, width)
}

// Alloc implements [fabric.RMA].
func (r *rank) Alloc(n int) (fabric.Region, error) {
	m, err := r.nic.registry.allocate(r.nic.domain.AllocData, n)
	if err != nil {
		return fabric.Region{}, fmt.Errorf("allocating %d bytes of registered memory: %w", n, err)
	}
	r.handles++
	r.regions[r.handles] = r.nic.registry.cache.Add(m.Bytes, m) // for transfers that have it as their buffer
	return fabric.Region{Bytes: m.Bytes, Key: encode(m.Place), Handle: r.handles}, nil
}

// Free implements [fabric.RMA].
func (r *rank) Free(region fabric.Region) {
	entry := r.regions[region.Handle]
	inUse := r.nic.registry.cache.Remove(entry)
	if !inUse { // otherwise it is a transfer's buffer, and stays until Close
		entry.Handle.Release()
	}
	delete(r.regions, region.Handle)
}

// Attach implements [fabric.RMA].
func (r *rank) Attach(owner int, key []byte) (fabric.Remote, error) {
	place, err := decode[gni.Place](key)
	if err != nil {
		return 0, fmt.Errorf("a key of %d bytes is too short to be uGNI's", len(key))
	}
	r.handles++
	r.remotes[fabric.Remote(r.handles)] = remote{owner, place}
	return fabric.Remote(r.handles), nil
}

// Detach implements [fabric.RMA].
func (r *rank) Detach(handle fabric.Remote) { delete(r.remotes, handle) }

// Put implements [fabric.RMA]. It completes at once if all of the data has
// been copied to bounce buffers.
func (r *rank) Put(op *fabric.Op, handle fabric.Remote, offset int) bool {
	t := r.newAccess(kindPut, op, handle, offset)
	if t == nil {
		return true
	}
	t.peer.start(t)
	copied := t.assigned == len(t.buf) && t.lease == nil && t.err == nil
	if copied {
		t.op = nil
	}
	return copied
}

// Get implements [fabric.RMA].
func (r *rank) Get(op *fabric.Op, handle fabric.Remote, offset int) bool {
	t := r.newAccess(kindGet, op, handle, offset)
	if t != nil {
		t.peer.start(t)
	}
	return t == nil
}

// Atomic implements [fabric.RMA]. The rank's own words go through the device
// too, since it is not atomic against the processor.
func (r *rank) Atomic(op *fabric.Op, handle fabric.Remote, offset int, a fabric.Atomic) bool {
	t := r.newAccess(kindAtomic, op, handle, offset)
	if t == nil {
		return true
	}
	t.atomic = a
	t.peer.start(t)
	return false
}

// newAccess returns the transfer for op. If the region's owner has failed, it sets op's error and
// returns nil.
func (r *rank) newAccess(kind transferKind, op *fabric.Op, handle fabric.Remote, offset int) *transfer {
	region := r.remotes[handle]
	p := r.nic.connect(region.owner)
	op.Err = p.err
	op.Handle = 0 // which tells the engine's Cancel that op cannot be cancelled
	if p.err != nil {
		return nil
	}
	t := p.newTransfer(kind, op.Buf, region.place.Add(offset))
	t.op = op
	if t.writes() {
		t.group, p.unflushed = p.flushes.Join(), true
	}
	return t
}
