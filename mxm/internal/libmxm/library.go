//go:build mxm && linux && cgo

package libmxm

// MXM has no pkg-config file. These are the places of Mellanox's package, and
// CGO_CFLAGS and CGO_LDFLAGS come before them.

// #cgo CFLAGS: -std=gnu99 -I/opt/mellanox/mxm/include
// #cgo LDFLAGS: -L/opt/mellanox/mxm/lib -L/opt/mellanox/mxm/lib64 -lmxm
// #include "binding.h"
import "C"

import (
	"fmt"
	"strings"

	"github.com/weft-hpc/weft/internal/linked"
)

// A Status is a result code of MXM. One that is neither OK nor Pending is an
// error.
type Status int

// The statuses that callers tell apart.
const (
	OK        Status = C.MXM_OK
	Pending   Status = C.WEFT_MXM_PENDING
	Truncated Status = C.MXM_ERR_MESSAGE_TRUNCATED
)

func (s Status) Error() string { return "MXM: " + C.GoString(C.mxm_error_string(C.mxm_error_t(s))) }

// Remote reports whether an error means that the peer cannot be reached. Any
// other is this process's own.
func (s Status) Remote() bool {
	switch s {
	case C.MXM_ERR_IO_ERROR, C.MXM_ERR_UNREACHABLE, C.MXM_ERR_TIMED_OUT, C.MXM_ERR_SOME_CONNECTS_FAILED:
		return true
	}
	return false
}

func check[S C.int | C.mxm_error_t](function string, status S) error {
	if Status(status) != OK {
		return fmt.Errorf("%s: %w", function, Status(status))
	}
	return nil
}

// Version is that of the library that has been loaded.
func Version() string { return C.GoString(C.mxm_get_version_string()) }

// checkVersion refuses a library whose options may not be laid out as they were
// in the headers.
func checkVersion() error {
	if C.mxm_get_version() != C.MXM_API {
		return fmt.Errorf("this program was built with the headers of MXM %d.%d, and has loaded MXM %s",
			C.MXM_VERNO_MAJOR, C.MXM_VERNO_MINOR, Version())
	}
	return nil
}

func init() { linked.Libraries["mxm"] = Describe }

// Describe starts the library, and returns its version and the transports that
// the MXM_* settings leave it.
func Describe() (string, error) {
	c, err := Open()
	if err != nil {
		return "", err
	}
	defer c.Close()
	var transports []string
	for id, name := range []string{C.MXM_TL_SELF: "self", C.MXM_TL_SHM: "shm", C.MXM_TL_RC: "rc", C.MXM_TL_DC: "dc", C.MXM_TL_UD: "ud"} {
		if c.c.transports&(1<<id) != 0 {
			transports = append(transports, name)
		}
	}
	return fmt.Sprintf("MXM %s, with %s", Version(), strings.Join(transports, " ")), nil
}
