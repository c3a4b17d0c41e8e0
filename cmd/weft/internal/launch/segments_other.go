//go:build !linux

package launch

func sweepSegments(int) {}
