//go:build !amd64

package cacheline

// PrefetchForWrite does nothing on this architecture.
func PrefetchForWrite(uintptr, int) {}

// Prefetch does nothing on this architecture.
func Prefetch(uintptr, int) {}
