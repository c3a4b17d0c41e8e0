//go:build !amd64 || race

package cacheline

import "sync/atomic"

// StoreFlag sets a sequence flag, after the caller's earlier stores. Only a [Fence]
// orders it before later loads.
func StoreFlag(flag *atomic.Uint64, value uint64) { flag.Store(value) }
