//go:build !race

package cacheline

import (
	"sync/atomic"
	"unsafe"
)

// StoreFlag sets a sequence flag, after the caller's earlier stores. Only a [Fence]
// orders it before later loads.
//
// An atomic store on amd64 is an exchange, which starts only when the line's other
// stores have finished. By then the polling reader has taken the line back, so the
// line crosses twice more. A plain store goes with the others, and is sound
// because amd64 and the compiler both keep stores in order.
func StoreFlag(flag *atomic.Uint64, value uint64) { *(*uint64)(unsafe.Pointer(flag)) = value }
