//go:build race

package vector

import "runtime"

// declareAccess shows the race detector what a kernel does, since it sees nothing of assembly.
func declareAccess(dst, a, b []byte) {
	runtime.RaceReadRange(startOf(a), len(a))
	runtime.RaceReadRange(startOf(b), len(b))
	runtime.RaceWriteRange(startOf(dst), len(dst))
}
