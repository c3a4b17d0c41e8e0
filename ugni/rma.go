//go:build ugni && linux && cgo

package ugni

// One-sided access. uGNI has no flush, but the completion of a post says that it has taken effect,
// which is what the engine needs.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// Native implements [link.Accessor].
func (n *nic) Native(kind fabric.AtomicKind, width int) bool {
	return n.domain.Device.HasAtomic(kind, width)
}

// Alloc implements [link.Accessor].
func (n *nic) Alloc(size int) ([]byte, link.Key, error) {
	m, err := n.registry.allocate(n.domain.AllocData, size)
	if err != nil {
		return nil, link.Key{}, err
	}
	key := keyOf(m.Place)
	n.regions[key] = n.registry.cache.Add(m.Bytes, m) // for transfers that have it as their buffer
	return m.Bytes, key, nil
}

// Free implements [link.Accessor].
func (n *nic) Free(key link.Key) {
	entry := n.regions[key]
	inUse := n.registry.cache.Remove(entry)
	if !inUse { // otherwise it is a transfer's buffer, and stays until Close
		entry.Handle.Release()
	}
	delete(n.regions, key)
}

var accessKinds = [...]transferKind{link.Get: kindGet, link.Put: kindPut, link.Atomic: kindAtomic}

// Start implements [link.Accessor].
func (n *nic) Start(a *link.Access) (copied bool) {
	p := n.connect(a.Peer)
	t := p.newTransfer(accessKinds[a.Kind], a.Buf, placeOf(a.Key).Add(a.Offset))
	t.atomic, t.done = a.Atomic, a.Done
	if p.err != nil {
		n.abandon(t)
		return false
	}
	p.start(t)
	return t.kind == kindPut && t.assigned == len(t.buf) && t.lease == nil && t.err == nil
}

// Abandon implements [link.Accessor]. A connected peer that is closing still needs this rank's bye.
func (n *nic) Abandon(id int) {
	if p := n.peers[id]; p != nil && p.state != connected && p.err == nil {
		p.abandoned = true
		p.fail(errClosed)
	}
}
