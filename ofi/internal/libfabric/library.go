//go:build ofi && linux && cgo

package libfabric

// #cgo CFLAGS: -std=gnu99
// #cgo pkg-config: libfabric
// #include "binding.h"
import "C"

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/linked"
)

// An Errno is an error code of libfabric, made positive.
type Errno int

// ErrAgain says that the provider has no room for an operation now, or is still connecting.
const ErrAgain Errno = C.FI_EAGAIN

func (e Errno) Error() string { return C.GoString(C.fi_strerror(C.int(e))) }

// check returns the error in the result of a call. It does not wrap [ErrAgain], which is
// frequent, and for the caller to compare with.
func check(call string, status C.int) error {
	switch {
	case status >= 0:
		return nil
	case status == -C.FI_EAGAIN:
		return ErrAgain
	}
	return fmt.Errorf("%s: %w", call, Errno(-status))
}

// version returns the name and version of the library that is loaded.
func version() string {
	v := C.fi_version()
	return fmt.Sprintf("libfabric %d.%d", v>>16, v&0xFFFF)
}

func init() { linked.Libraries["ofi"] = Describe }

// Describe opens the endpoint that a rank of a job on several hosts would, and names its library,
// provider and domain.
func Describe() (string, error) {
	e, err := Open(Config{Ranks: 1, SlotSize: 64, Operations: 1})
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("%s, provider %s, domain %s", version(), e.Provider, e.Domain)
	if e.Unasked {
		text += "\nno adapter was found, so this is TCP"
	}
	return text, e.Close(func() {})
}
