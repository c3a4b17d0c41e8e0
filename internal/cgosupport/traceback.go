//go:build linux && !nocgotraceback

package cgosupport

// void weft_traceback(void *);
// void weft_symbolize(void *);
import "C"

import "runtime"

// There is no context function, which serves only calls from C back into Go.
func init() {
	runtime.SetCgoTraceback(0, C.weft_traceback, nil, C.weft_symbolize)
}
