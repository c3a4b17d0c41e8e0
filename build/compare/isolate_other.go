//go:build !linux

package main

// isolate does nothing, since only Linux has network namespaces.
func isolate() error { return nil }
