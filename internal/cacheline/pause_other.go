//go:build !amd64

package cacheline

// Pause does nothing on this architecture.
func Pause() {}
