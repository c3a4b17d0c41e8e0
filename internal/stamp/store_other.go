//go:build !amd64 || race

package stamp

import "sync/atomic"

// Store sets a stamp after the stores before it. Only a [Fence] orders it before
// later loads.
func Store(stamp *atomic.Uint64, value uint64) { stamp.Store(value) }
