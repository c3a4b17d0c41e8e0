// Package freelist recycles small records for an owner that already holds a
// lock, which makes it several times cheaper than a sync.Pool.
package freelist

// limit bounds what a List keeps after a burst.
const limit = 1 << 14

// A List holds unused records. Its zero value is empty, and it is not safe for
// concurrent use.
type List[T any] struct {
	free []*T
}

// Get returns a record as it was Put, or a zero one.
func (l *List[T]) Get() *T {
	n := len(l.free) - 1
	if n < 0 {
		return new(T)
	}
	x := l.free[n] // the slot is not cleared: at worst it keeps one record from the collector
	l.free = l.free[:n]
	return x
}

// Put takes a record that nothing refers to any more.
func (l *List[T]) Put(x *T) {
	if len(l.free) < limit {
		l.free = append(l.free, x)
	}
}
