// Package bufpool recycles byte buffers, so that steady traffic allocates
// nothing.
package bufpool

import (
	"math/bits"
	"sync"
)

// Buffers come in powers of two between these sizes. A larger one is made to
// measure and left to the garbage collector.
const (
	minShift = 5
	maxShift = 26
)

var pools [maxShift + 1]sync.Pool

// A Buffer is borrowed memory, aligned for any element type.
type Buffer struct {
	Bytes []byte
}

// Get returns a Buffer of n bytes, whose contents are arbitrary.
func Get(n int) *Buffer {
	if n > 1<<maxShift {
		return &Buffer{make([]byte, n)}
	}
	shift := bits.Len(uint(max(n, 1<<minShift) - 1))
	b, ok := pools[shift].Get().(*Buffer)
	if !ok {
		b = &Buffer{make([]byte, 1<<shift)}
	}
	b.Bytes = b.Bytes[:n]
	return b
}

// Copy returns a Buffer that holds a copy of data.
func Copy(data []byte) *Buffer {
	b := Get(len(data))
	copy(b.Bytes, data)
	return b
}

// Free gives the Buffer back. It does nothing for a nil one.
func (b *Buffer) Free() {
	if b != nil && cap(b.Bytes) <= 1<<maxShift {
		pools[bits.Len(uint(cap(b.Bytes)-1))].Put(b)
	}
}
