// Package cacheline has the processor's primitives for handing a cache line to another
// core that polls it: the store of a sequence flag, a fence, prefetches, and copies
// that do not fetch what they overwrite.
//
// A sequence flag is a word that shares a line with the data that it guards. The writer
// stores the data and then the flag, and the reader polls until the flag has the number
// that it expects. A small message thus moves one line between the cores.
package cacheline

import "sync/atomic"

// SpinLooks is how often a reader looks at one flag, with a [Pause] before each look, until it turns to
// its other work. On amd64 that takes a microsecond or two, which outlasts a short message's round trip.
const SpinLooks = 64

// maxPolled is the most lines that a reader gains by polling, besides the flag's. With more, it
// takes the first ones back from the writer while that is still filling the last.
const maxPolled = 4

// PolledWithFlag returns how many lines a reader should [Prefetch] each time it polls a flag, if the data
// fills so many more. They then cross between the cores together with the flag's, and not after it.
func PolledWithFlag(dataLines int) int {
	if dataLines > maxPolled {
		return 0
	}
	return dataLines
}

// A Fence is a memory barrier. It is a variable because Go has no such instruction:
// an atomic store to memory that no other core uses has the same effect.
type Fence struct{ word atomic.Uint32 }

// StoreLoad orders the caller's earlier stores before its later loads.
func (f *Fence) StoreLoad() { f.word.Store(0) }
