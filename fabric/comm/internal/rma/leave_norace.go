//go:build !race

package rma

// LeaveTogether does nothing without the race detector.
func (*Window) LeaveTogether() {}
