package scaffold

import (
	"sync"
	"sync/atomic"
)

// An inbox carries items from any goroutine to the one that drives the rank. Looking into an
// empty inbox costs one load.
type inbox[T any] struct {
	full  atomic.Bool
	mu    sync.Mutex // guards items, and changes to full
	items []T
}

func (in *inbox[T]) put(item T) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items = append(in.items, item)
	in.full.Store(true)
}

func (in *inbox[T]) takeAll() []T {
	in.mu.Lock()
	defer in.mu.Unlock()
	items := in.items
	in.items = nil
	in.full.Store(false)
	return items
}

// Post has [Rank.ReadInbox] call f, and wakes the rank. Any goroutine may call it.
func (r *Rank) Post(f func()) {
	r.posted.put(f)
	r.Wake()
}

// InboxFull reports whether [Rank.ReadInbox] has something to do.
func (r *Rank) InboxFull() bool { return r.posted.full.Load() || r.disconnects.full.Load() }

// ReadInbox reads the disconnects, and then calls the functions that were posted. So a function
// knows of every peer that had gone when it was posted. Only Progress may call ReadInbox, since
// the functions may complete Ops.
func (r *Rank) ReadInbox() {
	posted := r.posted.takeAll()
	r.ReadDisconnects()
	for _, f := range posted {
		f()
	}
}
