package link

import "github.com/weft-hpc/weft/internal/cacheline"

// A Prefetcher is a Link that writes frames to memory that the peer polls, and so gains
// if a sender prefetches that memory. The engine is a Prefetcher too: it passes its
// link's hint up to the caller of the fabric.
type Prefetcher interface {
	// PrefetchHint returns the hint that the link keeps up to date. It is never nil.
	PrefetchHint() *PrefetchHint
}

// A PrefetchHint names the cache lines that the next small frame to one peer will fill.
// The zero value names none. Only the goroutine that drives the fabric may use it.
//
// A store to a line that another core polls must first take that line from the other
// core, and the processor asks for it only once the store is its oldest. Asking a few
// dozen nanoseconds sooner, as a send begins, hides most of that time. The hint is data
// and not a method of [Conn], because the calls down to a Conn are the time to be hidden.
type PrefetchHint struct {
	peer  int
	first uintptr
	lines int
}

// Set names the lines from the address first on. The link may unmap them later
// without clearing the hint, since a prefetch never faults.
func (h *PrefetchHint) Set(peer int, first uintptr, lines int) {
	h.peer, h.first, h.lines = peer, first, lines
}

// Prefetch prefetches the lines for write, if they are for this peer.
func (h *PrefetchHint) Prefetch(peer int) {
	if h.lines > 0 && h.peer == peer {
		cacheline.PrefetchForWrite(h.first, h.lines)
	}
}

// PrefetchForAny is Prefetch for a caller that does not know the peer yet.
func (h *PrefetchHint) PrefetchForAny() { h.Prefetch(h.peer) }
