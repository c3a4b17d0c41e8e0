//go:build !linux

package progress

// NewSystemTimer returns the best Timer for a rank that is a process.
func NewSystemTimer(expire func()) (Timer, error) { return NewGoTimer(expire) }
