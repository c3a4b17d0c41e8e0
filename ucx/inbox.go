//go:build ucx && linux && cgo

package ucx

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/oob/liveness"
)

// An inbox carries news from other goroutines to the one that drives the rank.
type inbox struct {
	wakeCaller func()
	wakeClose  chan struct{} // for Close, which drives the rank itself
	full       atomic.Bool

	mu       sync.Mutex // guards the rest, and changes to full
	found    []lookup
	partings []parting
	notes    []note
}

// A lookup is the result of the search for a peer's address.
type lookup struct {
	peer    *peer
	address address
	err     error
}

// A parting is a lifeline's report.
type parting struct {
	rank int
	how  liveness.Reason
}

func (in *inbox) init(wake func()) {
	in.wakeCaller, in.wakeClose = wake, make(chan struct{}, 1)
}

func (in *inbox) wake() {
	in.wakeCaller()
	select {
	case in.wakeClose <- struct{}{}:
	default:
	}
}

func (in *inbox) postLookup(l lookup) {
	in.change(func() { in.found = append(in.found, l) })
	in.wake()
}

func (in *inbox) postParting(p parting) {
	in.change(func() { in.partings = append(in.partings, p) })
	in.wake()
}

func (in *inbox) postNote(n note) {
	in.change(func() { in.notes = append(in.notes, n) })
	in.wake()
}

func (in *inbox) takeNotes() (notes []note) {
	in.change(func() { notes, in.notes = in.notes, nil })
	return notes
}

func (in *inbox) takeLookups() (found []lookup) {
	in.change(func() { found, in.found = in.found, nil })
	return found
}

func (in *inbox) takePartings() (partings []parting) {
	in.change(func() { partings, in.partings = in.partings, nil })
	return partings
}

func (in *inbox) change(f func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	f()
	in.full.Store(len(in.found)+len(in.partings)+len(in.notes) > 0)
}
