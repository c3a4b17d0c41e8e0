package drive

import (
	"sync"
	"sync/atomic"
)

// An Inbox carries items from any goroutine to the one that drives the fabric. Its zero value
// is empty.
type Inbox[T any] struct {
	full  atomic.Bool
	mu    sync.Mutex // guards items, and changes to full
	items []T
}

// Full reports whether there is an item to take. It costs one load.
func (in *Inbox[T]) Full() bool { return in.full.Load() }

// Put adds an item.
func (in *Inbox[T]) Put(item T) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items = append(in.items, item)
	in.full.Store(true)
}

// TakeAll empties the Inbox, and returns its items in the order in which they were put.
func (in *Inbox[T]) TakeAll() []T {
	in.mu.Lock()
	defer in.mu.Unlock()
	items := in.items
	in.items = nil
	in.full.Store(false)
	return items
}
