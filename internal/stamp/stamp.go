// Package stamp publishes the contents of a cache line that another process is
// polling, and asks for such a line ahead of time. It imports only the standard library.
package stamp

import "sync/atomic"

// A Fence orders its owner's earlier stores before its later loads.
type Fence struct{ word atomic.Uint32 }

// Pass is the fence.
func (f *Fence) Pass() { f.word.Store(0) }
