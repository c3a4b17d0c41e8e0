//go:build !amd64 || race

package cacheline

// Copy is the built-in copy, for data that may be long.
func Copy(dst, src []byte) int { return copy(dst, src) }

// CopyApart copies src to a dst that is at least as long, and does not overlap it.
func CopyApart(dst, src []byte) { copy(dst, src) }

// CopyOverwrites reports whether [Copy] writes long data without fetching the lines that it replaces.
func CopyOverwrites() bool { return false }

func copyOverwrites(int) bool { return false }
