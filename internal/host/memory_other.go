//go:build !linux

package host

// Memory returns the most bytes that one allocation could hope to use.
func Memory() int { return assumedMemory }
