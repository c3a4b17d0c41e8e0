//go:build !amd64 || race

package cacheline

// Copy is the built-in copy, for data that may be long.
func Copy(dst, src []byte) int { return copy(dst, src) }

func copyOverwrites(int) bool { return false }
