//go:build ugni && linux && cgo

package gni

// #include "binding.h"
import "C"
import "github.com/weft-hpc/weft/internal/cgosupport"

// An Endpoint is a Domain's way to one peer. Until it is bound, it can only
// exchange datagrams, with any peer. It lasts as long as the Domain.
type Endpoint struct {
	domain *Domain
	c      *C.struct_weft_endpoint
	id     uint32
	bound  bool
	posted bool // it has a datagram whose end has not been read
}

// NewEndpoint returns an Endpoint, under an id that no other has.
func (d *Domain) NewEndpoint(id uint32) (*Endpoint, error) {
	e := &Endpoint{domain: d, c: &cgosupport.Calloc[C.struct_weft_endpoint](1)[0], id: id}
	if err := check("GNI_EpCreate", C.GNI_EpCreate(d.c.nic, d.c.local, &e.c.ep)); err != nil { //nolint:gocritic // a false alarm about cgo's generated code
		cgosupport.Free(e.c)
		return nil, err
	}
	d.endpoints[id] = e
	return e, nil
}

// Bound reports whether Bind has succeeded.
func (e *Endpoint) Bound() bool { return e.bound }

// Bind ties the Endpoint to a peer, among whose [Events.Senders] it appears as
// name. That is below 2^24, since Aries carries no more.
func (e *Endpoint) Bind(peer Address, name uint32) error {
	if err := check("GNI_EpBind", C.GNI_EpBind(e.c.ep, C.uint32_t(peer.NIC), C.uint32_t(peer.Instance))); err != nil {
		return err
	}
	e.bound = true
	return check("GNI_EpSetEventData", C.GNI_EpSetEventData(e.c.ep, C.uint32_t(e.id), C.uint32_t(name)))
}

// unbind unbinds the Endpoint, or reports that it is still busy.
func (e *Endpoint) unbind() bool {
	if e.posted {
		return false
	}
	if e.c.message != nil {
		C.GNI_SmsgRelease(e.c.ep) // it fails only on a broken connection, which is ending
		e.c.message = nil
	}
	return !e.bound || C.GNI_EpUnbind(e.c.ep) != C.GNI_RC_NOT_DONE
}

func (e *Endpoint) destroy() error {
	if err := check("GNI_EpDestroy", C.GNI_EpDestroy(e.c.ep)); err != nil {
		return err
	}
	cgosupport.Free(e.c)
	delete(e.domain.endpoints, e.id)
	return nil
}
