//go:build (ugni || pmi2) && linux && cgo

package pmi2

// #cgo CFLAGS: -std=gnu99
// #cgo ugni pkg-config: cray-pmi
// #cgo !ugni CFLAGS: -I/usr/include/slurm
// #cgo !ugni LDFLAGS: -lpmi2
// #include <pmi2.h>
import "C"

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/internal/bootstrap/internal/cthread"
	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
	"github.com/weft-hpc/weft/internal/cgosupport"
)

// A Client is this process's one session with the library. It is safe for
// concurrent use, and its methods are those of [pmi.Client].
type Client struct {
	Rank, Size int

	job    text
	thread *cthread.Thread
}

// A text has room for any key or value, and its closing NUL. The library keeps
// no pointer to one.
type text [C.PMI2_MAX_VALLEN + 1]byte

func newText(s string) *text {
	t := new(text)
	copy(t[:len(t)-1], s)
	return t
}

func (t *text) c() *C.char { return (*C.char)(unsafe.Pointer(t)) }

func (t *text) String() string { return C.GoString(t.c()) }

// success is PMI2_SUCCESS, which some versions of Cray's header do not define.
const success = 0

func check(function string, status C.int) error {
	if status != success {
		return fmt.Errorf("%s returned %d", function, status)
	}
	return nil
}

// Open initialises the library, which a process may do once.
func Open(ctx context.Context) (*Client, error) {
	c := &Client{thread: cthread.Start("PMI-2")}
	if err := c.thread.Call(ctx, c.init); err != nil {
		c.thread.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Client) init() error {
	var spawned, size, rank, appnum, status C.int
	cgosupport.KeepSignals(func() { status = C.PMI2_Init(&spawned, &size, &rank, &appnum) })
	if err := check("PMI2_Init", status); err != nil {
		return err
	}
	c.Rank, c.Size = int(rank), int(size)
	return check("PMI2_Job_GetId", C.PMI2_Job_GetId(c.job.c(), C.PMI2_MAX_VALLEN))
}

// MaxValue returns the length of the longest value that Put takes. A library
// may count the rest of its request against its limit.
func (c *Client) MaxValue() int { return C.PMI2_MAX_VALLEN / 2 }

// Put stores a pair. Both are printable ASCII without semicolons or equals signs.
func (c *Client) Put(ctx context.Context, key, value string) error {
	if len(key) >= C.PMI2_MAX_KEYLEN || len(value) > c.MaxValue() {
		return fmt.Errorf("key %s with a value of %d bytes is past PMI-2's limits of %d and %d bytes",
			key, len(value), C.PMI2_MAX_KEYLEN-1, c.MaxValue())
	}
	return c.thread.Call(ctx, func() error {
		return check("PMI2_KVS_Put", C.PMI2_KVS_Put(newText(key).c(), newText(value).c()))
	})
}

// Barrier waits for all ranks, and publishes what they have put.
func (c *Client) Barrier(ctx context.Context) error {
	return c.thread.Call(ctx, func() error { return check("PMI2_KVS_Fence", C.PMI2_KVS_Fence()) })
}

// Get returns the value of a key, and does not wait for one. PMI-2 keeps the value of
// [pmi.MappingKey] as a job attribute; it is empty if the launcher has none.
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	if key == pmi.MappingKey {
		return c.mapping(ctx)
	}
	name, value := newText(key), new(text)
	err := c.thread.Call(ctx, func() error {
		var n C.int
		return check("PMI2_KVS_Get", C.PMI2_KVS_Get(c.job.c(), C.PMI2_ID_NULL, name.c(), value.c(), C.PMI2_MAX_VALLEN, &n))
	})
	if err != nil {
		return "", err
	}
	return value.String(), nil
}

// mapping returns the process mapping, which may be longer than any other value.
// In case the library refuses a larger buffer, it also tries one of the usual size.
func (c *Client) mapping(ctx context.Context) (string, error) {
	name := newText(pmi.MappingKey)
	for _, room := range []int{max(pmi.MaxMapping(c.Size)+1, C.PMI2_MAX_VALLEN), C.PMI2_MAX_VALLEN} {
		buffer := make([]C.char, room+1) // the last NUL stays
		var status, found C.int
		err := c.thread.Call(ctx, func() error {
			status = C.PMI2_Info_GetJobAttr(name.c(), &buffer[0], C.int(room), &found)
			return nil
		})
		if err != nil {
			return "", err
		}
		if status == success && found != 0 {
			return C.GoString(&buffer[0]), nil
		}
	}
	return "", nil
}

// Abort ends the job. It does not wait for its turn, since the call under way
// may be a barrier that will never complete.
func (c *Client) Abort(code int) error {
	// Any flag but zero means all ranks, and Slurm's library exits with it.
	return check("PMI2_Abort", C.PMI2_Abort(C.int(max(code, 1)), newText(fmt.Sprint("aborted with status ", code)).c()))
}

// Finalize tells the launcher that the rank has finished in good order, and ends
// the session whether or not that succeeds. Call it or Close, once.
func (c *Client) Finalize(ctx context.Context) error {
	return c.thread.Finish(ctx, func() error { return check("PMI2_Finalize", C.PMI2_Finalize()) })
}

// Close ends the session. Without Finalize, the launcher sees a failure.
func (c *Client) Close() { c.thread.Stop() }
