//go:build !linux

package host

func kernelID() string { return "" }

// Yield does nothing here: a waiter gives up its core when it sleeps.
func Yield() {}

// Memory returns the most bytes that one allocation could hope to use.
func Memory() int { return assumedMemory }
