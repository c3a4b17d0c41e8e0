//go:build linux

package shm

// prefetchForWrite starts to take cache lines away from the receiver.
//
//go:noescape
func prefetchForWrite(first *record, lines int)
