// Package cacheline has the processor's primitives for handing a cache line to another
// core that polls it: the store of a sequence flag, a fence, and a prefetch for write.
//
// A sequence flag is a word that shares a line with the data that it guards. The writer
// stores the data and then the flag, and the reader polls until the flag has the number
// that it expects. A small message thus moves one line between the cores.
package cacheline

import "sync/atomic"

// A Fence is a memory barrier. It is a variable because Go has no such instruction:
// an atomic store to memory that no other core uses has the same effect.
type Fence struct{ word atomic.Uint32 }

// StoreLoad orders the caller's earlier stores before its later loads.
func (f *Fence) StoreLoad() { f.word.Store(0) }
