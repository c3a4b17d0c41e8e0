//go:build mxm && linux && cgo

package libmxm

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

// Queues is how many matching queues a Context has. Their ids count from zero.
const Queues = C.WEFT_MXM_QUEUES

// An Endpoint names one of a Context's two.
type Endpoint int

// The endpoints.
const (
	Messages Endpoint = C.WEFT_MXM_MESSAGES
	Accesses Endpoint = C.WEFT_MXM_ACCESSES // absent if MXM_TLS names no network transport

	Endpoints = C.WEFT_MXM_ENDPOINTS // how many there are
)

// A Conn leads from one of a Context's endpoints to the same of a peer. Where
// messages are selected, zero means any.
type Conn uintptr

// A Context is one rank's instance of MXM. One goroutine uses it at a time.
type Context struct {
	c     *C.struct_weft_mxm_context // in C's memory, since callbacks reach it
	conns []Conn
	slots []*Slot
}

// Open starts MXM, and creates the queues and endpoints.
func Open() (*Context, error) {
	if err := checkVersion(); err != nil {
		return nil, err
	}
	c := &Context{c: &cgosupport.Calloc[C.struct_weft_mxm_context](1)[0]}
	var status C.int
	cgosupport.KeepSignals(func() { status = C.weft_mxm_open(c.c) })
	if status == C.MXM_OK {
		return c, nil
	}
	name := C.GoString(c.c.failed)
	c.Close()
	err := check(name, status)
	switch {
	case name == "mxm_ep_create":
		return nil, fmt.Errorf("%w; it needs an active port: see ibstat, MXM_RDMA_PORTS and MXM_TLS", err)
	case status == C.MXM_ERR_NO_DEVICE:
		return nil, fmt.Errorf("MXM found no usable Mellanox adapter: %w", err)
	default:
		return nil, err
	}
}

// Address returns what peers pass to Connect, or nil if the endpoint is absent.
// Its length differs between ranks.
func (c *Context) Address(e Endpoint) ([]byte, error) {
	ep := c.c.endpoints[e]
	if ep == nil {
		return nil, nil
	}
	var n C.size_t
	if status := C.mxm_ep_get_address(ep, nil, &n); status != C.MXM_ERR_BUFFER_TOO_SMALL {
		return nil, fmt.Errorf("asking mxm_ep_get_address for the length: %w", Status(status))
	}
	address := make([]byte, n)
	if err := check("mxm_ep_get_address", C.mxm_ep_get_address(ep, unsafe.Pointer(unsafe.SliceData(address)), &n)); err != nil {
		return nil, err
	}
	return address[:n], nil
}

// Transports is a set of MXM's transports.
type Transports uint

// The transports that do not use the adapter.
const (
	Self         Transports = 1 << C.MXM_TL_SELF
	SharedMemory Transports = 1 << C.MXM_TL_SHM
)

// MessageTransports returns the transports of the endpoint for messages.
func (c *Context) MessageTransports() Transports { return Transports(c.c.transports) }

// AccessTransport returns the one transport of the endpoint for accesses, or the
// empty set if that endpoint is absent.
func (c *Context) AccessTransport() Transports { return Transports(c.c.access_transport) }

// Connect returns at once, and sends nothing. MXM takes no length, so the
// address must be whole, and from the same version.
func (c *Context) Connect(e Endpoint, address []byte) (Conn, error) {
	if len(address) == 0 {
		return 0, errors.New("the address is empty")
	}
	var conn C.uintptr_t
	if err := check("mxm_ep_connect", C.weft_mxm_connect(c.c, C.int(e), (*C.char)(unsafe.Pointer(&address[0])), &conn)); err != nil {
		return 0, err
	}
	c.conns = append(c.conns, Conn(conn))
	return Conn(conn), nil
}

// Progress advances MXM, and returns the id of the first slot that has completed,
// or zero. It does not see work that MXM's own thread has done.
func (c *Context) Progress() (first uintptr, worked bool) {
	p := C.weft_mxm_progress(c.c)
	return uintptr(p.first), bool(p.worked)
}

// A Selector says which messages a receive or probe wants. The bits of Tag that
// are set in Mask are compared.
type Selector struct {
	Conn      Conn
	Queue     int
	Tag, Mask uint32
}

// A Message is one that has arrived.
type Message struct {
	Queue, Source, Length int
	Tag                   uint32
	Handle                uintptr // if it has been claimed, and so must be received
}

func messageOf(m *C.struct_weft_mxm_message) Message {
	return Message{Queue: int(m.queue), Source: int(m.source), Length: int(m.length), Tag: uint32(m.tag), Handle: uintptr(m.handle)}
}

// Probe looks for a message, and with claim takes it out of matching.
func (c *Context) Probe(want Selector, claim bool) (Message, bool) {
	m := C.weft_mxm_probe(c.c, C.uintptr_t(want.Conn), C.int(want.Queue), C.uint32_t(want.Tag), C.uint32_t(want.Mask), C.bool(claim))
	return messageOf(&m), bool(m.found)
}

// ClaimAny claims a message from the first queue that has one, starting at from.
func (c *Context) ClaimAny(from int) (Message, bool) {
	m := C.weft_mxm_claim_any(c.c, C.int(from))
	return messageOf(&m), bool(m.found)
}

// Disconnect blocks until every peer has acknowledged, and so for ever if one has
// died. No rank may have a request left.
func (c *Context) Disconnect() error {
	for _, ep := range c.c.endpoints {
		if ep != nil {
			_ = C.mxm_ep_powerdown(ep) // it only lets the waits below overlap
		}
	}
	for _, conn := range c.conns {
		if err := check("mxm_ep_disconnect", C.weft_mxm_disconnect(C.uintptr_t(conn))); err != nil {
			return err
		}
	}
	return nil
}

// Close frees a Context that has no Memory left. If peers know its addresses,
// all of them must have returned from Disconnect.
func (c *Context) Close() {
	cgosupport.KeepSignals(func() { C.weft_mxm_close(c.c) })
	for _, s := range c.slots {
		cgosupport.Free(s.c)
	}
	cgosupport.Free(c.c)
	*c = Context{}
}

// Abandon leaves a Context to the end of the process, for MXM has no way to close
// without the peers. Buffers that it still has stay pinned.
func (c *Context) Abandon() {
	for _, s := range c.slots {
		s.Leak()
	}
}
