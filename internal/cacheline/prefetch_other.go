//go:build !amd64

package cacheline

// PrefetchForWrite does nothing on this architecture.
func PrefetchForWrite(uintptr, int) {}
