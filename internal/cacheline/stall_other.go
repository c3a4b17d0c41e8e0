//go:build !amd64

package cacheline

// StallingSkew returns 0, since no offset is known to stall a copy on this architecture.
func StallingSkew(_, _ uint64) int { return 0 }
