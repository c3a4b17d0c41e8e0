//go:build pmix && linux && cgo

package pmix

// #cgo CFLAGS: -std=gnu99
// #cgo pkg-config: pmix
// #include "binding.h"
import "C"

import (
	"bytes"
	"context"
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/internal/bootstrap/internal/cthread"
)

// A Client is this process's one session with the library. It is safe for
// concurrent use.
type Client struct {
	Rank, Size int
	LocalSize  int // zero if the launcher does not say

	thread *cthread.Thread
	store  store // used on the thread alone
}

func check(function string, status C.pmix_status_t) error {
	if status != C.PMIX_SUCCESS {
		return fmt.Errorf("%s: %s (%d)", function, C.GoString(C.PMIx_Error_string(status)), status)
	}
	return nil
}

// cText returns a C string in Go's memory, which the library only reads.
func cText(s string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0])) }

// cKey keeps a key apart from the library's own, which begin with "pmix".
func cKey(key string) *C.char { return cText("weft." + key) }

// Open connects to the launcher's server.
func Open(ctx context.Context) (*Client, error) {
	c := &Client{thread: cthread.Start("PMIx")}
	var rank, size, localSize C.uint32_t
	if err := c.thread.Call(ctx, func() error { return check("PMIx_Init", C.weft_pmix_init(&rank, &size, &localSize)) }); err != nil {
		c.thread.Stop()
		return nil, err
	}
	c.Rank, c.Size, c.LocalSize = int(rank), int(size), int(localSize)
	return c, nil
}

// put, fence and get are the library's own calls. They run on the client's thread.

func put(key string, value []byte) error {
	return check("PMIx_Put", C.weft_pmix_put(cKey(key), unsafe.Pointer(unsafe.SliceData(value)), C.size_t(len(value))))
}

func fence(collect bool) error { return check("PMIx_Fence", C.weft_pmix_fence(C.bool(collect))) }

// A scope says how far a get looks.
type scope bool

const (
	thisNode scope = false // a key that is not there is an error
	anyNode  scope = true  // the get waits for the key
)

func get(rank int, key string, where scope) ([]byte, error) {
	var p unsafe.Pointer
	var n C.size_t
	status := C.weft_pmix_get(C.uint32_t(rank), cKey(key), C.bool(where), &p, &n) //nolint:gocritic // it objects to the code that cgo writes
	defer C.free(p)
	return bytes.Clone(unsafe.Slice((*byte)(p), n)), check("PMIx_Get", status)
}

// Abort ends the job. It does not wait for its turn, since the call under way
// may be a barrier that will never complete.
func (c *Client) Abort(code int) {
	// If that fails, the launcher still sees this rank exit.
	C.PMIx_Abort(C.int(code), cText(fmt.Sprint("aborted with status ", code)), nil, 0)
}

// Close tells the launcher that the rank has finished in good order, and ends the
// session whether or not that succeeds. It may be called once.
func (c *Client) Close(ctx context.Context) error {
	return c.thread.Finish(ctx, func() error { return check("PMIx_Finalize", C.weft_pmix_finalize()) })
}
