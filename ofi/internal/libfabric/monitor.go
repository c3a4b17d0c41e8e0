//go:build ofi && linux && cgo

package libfabric

// The monitor of monitor.c is imported at two points:
//
//  1. Before main, to take the library's only place for one. Open MPI would import its own, which
//     turns the caches on whatever the environment says. The library then starts, reads the
//     environment, and turns ours off.
//  2. Before cxi's first domain, which turns it on. cxi takes no descriptor for a message, so
//     without a cache it would register every frame.

// #include "binding.h"
import "C"

import (
	"errors"
	"os"
	"sync"
)

// monitorIsForeign is set if another library has turned the caches on before this package started.
var monitorIsForeign bool

func claimMonitor() { monitorIsForeign = C.weft_ofi_import_monitor() == -C.FI_EBUSY }

var cacheSlots = sync.OnceFunc(func() {
	// cxi opens no domain if it has a monitor and its cache has no room.
	if os.Getenv("FI_MR_CACHE_MAX_COUNT") != "0" {
		C.weft_ofi_import_monitor() // if it fails, the cache stays off
	}
})

// prepareCache comes before the domain opens.
func (e *Endpoint) prepareCache() error {
	if monitorIsForeign && e.PinsPages {
		return errors.New("another library has turned on its registration cache, which would send stale data from Go's memory")
	}
	if e.Provider == "cxi" {
		cacheSlots()
	}
	return nil
}
