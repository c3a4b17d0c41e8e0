//go:build ofi && linux && cgo

package libfabric

// libfabric takes its settings from the environment alone, most of them once, at its first call.
// They are changed in C's copy, so the program and its children do not see them.

// #include <stdlib.h>
import "C"

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync"
	"unsafe"
)

func setenv(name, value string, overwrite C.int) {
	n, v := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(n))
	defer C.free(unsafe.Pointer(v))
	C.setenv(n, v, overwrite) // it fails only for lack of memory
}

// The providers' registration caches learn of released pages through hooks in libc, which Go
// bypasses, and then send the wrong data with no error. They are turned off before main, since
// another user of libfabric in this process, such as MPI, may make the first call.
func init() {
	setenv("FI_MR_CACHE_MONITOR", "disabled", 1)
	setenv("FI_EFA_MR_CACHE_ENABLE", "0", 1) // or efa, with no monitor, does not open

	claimMonitor() // or another library's would override FI_MR_CACHE_MONITOR
}

var defaultsOnce sync.Once

// setDefaults sets what the user has not, for the first job of this process.
func setDefaults(cfg Config) {
	defaultsOnce.Do(func() {
		id := sha256.Sum256(append([]byte("weft: Omni-Path job "), cfg.Secret...))
		uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
		for name, value := range map[string]string{
			// rxm sizes a queue by it, which the default makes too long for some devices.
			"FI_UNIVERSE_SIZE": strconv.Itoa(max(cfg.Ranks, 16)),
			// In microseconds. By default a busy rank leaves a new peer waiting for 10 ms.
			"FI_OFI_RXM_CM_PROGRESS_INTERVAL": "1000",
			// Matching in hardware alone stalls when the adapter runs out of entries.
			"FI_CXI_RX_MATCH_MODE": "hybrid",
			// With either, the key of a region that has been withdrawn may reach a later region.
			"FI_CXI_OPTIMIZED_MRS": "0", "FI_CXI_PROV_KEY_CACHE": "0",
			// efa's shared memory takes signals, and leaves files.
			"FI_EFA_ENABLE_SHM_TRANSFER": "0",
			// Omni-Path tells jobs apart by these.
			"FI_OPX_UUID": fmt.Sprintf("%x", id[:16]), "FI_PSM2_UUID": uuid, "FI_PSM3_UUID": uuid,
		} {
			setenv(name, value, 0)
		}
	})
}
