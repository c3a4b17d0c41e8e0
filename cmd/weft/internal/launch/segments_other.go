//go:build !linux

package launch

func removeLeakedSegments(int) {}
