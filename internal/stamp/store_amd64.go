//go:build !race

package stamp

import (
	"sync/atomic"
	"unsafe"
)

// Store sets a stamp after the stores before it. Only a [Fence] orders it before
// later loads.
//
// An atomic store here is an exchange, which starts only when the line's other
// stores have finished. By then the polling reader has taken the line back, and
// it crosses twice more. A plain store goes with the others, and is sound
// because amd64 and the compiler both keep stores in order.
func Store(stamp *atomic.Uint64, value uint64) { *(*uint64)(unsafe.Pointer(stamp)) = value }
