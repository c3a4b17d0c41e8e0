//go:build ucx && linux && cgo

package ucp

// #cgo pkg-config: ucx
// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/weft-hpc/weft/internal/native"
)

// A Status is a result code of UCX. One that is neither OK nor InProgress is an
// error.
type Status int8

// The statuses that callers tell apart.
const (
	OK         Status = C.UCS_OK
	InProgress Status = C.UCS_INPROGRESS
	Truncated  Status = C.UCS_ERR_MESSAGE_TRUNCATED
)

func (s Status) Error() string {
	return "UCX: " + C.GoString(C.ucs_status_string(C.ucs_status_t(s)))
}

// Local reports whether an error is this process's own, and so says nothing
// about the peer.
func (s Status) Local() bool {
	switch s {
	case C.UCS_ERR_NO_MEMORY, C.UCS_ERR_INVALID_PARAM, C.UCS_ERR_INVALID_ADDR, C.UCS_ERR_UNSUPPORTED, C.UCS_ERR_EXCEEDS_LIMIT:
		return true
	}
	return false
}

// A callLog is what UCX logged during one call.
type callLog struct{ c C.struct_weft_log }

func (l *callLog) String() string { return C.GoString(&l.c.text[0]) }

// explain returns a status as an error, with the library's own reason.
func (l *callLog) explain(status C.ucs_status_t) error {
	switch {
	case status == C.UCS_OK:
		return nil
	case l.c.text[0] == 0:
		return Status(status)
	}
	return fmt.Errorf("%w: %s", Status(status), l)
}

// Describe starts the library, and returns its version and the transports and
// devices that the UCX_* settings leave it.
func Describe() (string, error) {
	var (
		log    callLog
		text   *C.char
		status C.ucs_status_t
	)
	native.KeepSignals(func() { status = C.weft_describe(&log.c, &text) })
	if err := log.explain(status); err != nil {
		return "", err
	}
	defer C.free(unsafe.Pointer(text))

	// UCP has no call that lists them. A line of its account is like
	// "# resource 1 : md 1 dev 1 flags -- tcp/lo".
	var transports []string
	for line := range strings.Lines(C.GoString(text)) {
		if f := strings.Fields(line); len(f) > 2 && f[1] == "resource" {
			transports = append(transports, f[len(f)-1])
		}
	}
	return fmt.Sprintf("UCX %s, with %s", C.GoString(C.ucp_get_version_string()), strings.Join(transports, " ")), nil
}
