//go:build !linux

package host

func kernelID() string { return "" }

// Yield does nothing here: a waiter gives up its core when it sleeps.
func Yield() {}
