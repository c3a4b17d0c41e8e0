//go:build !linux

package trace

func monotonicClock() (name string, ahead int64, ok bool) { return "", 0, false }
