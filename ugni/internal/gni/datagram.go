//go:build ugni && linux && cgo

package gni

// #include "binding.h"
import "C"

import "unsafe"

// DatagramSize is the length of every datagram.
const DatagramSize = C.GNI_DATAGRAM_MAXSIZE

// A Datagram is the end of an exchange.
type Datagram struct {
	Endpoint uint32 // its id

	// Exchanged says that a peer has taken ours and given Data. If not, the
	// exchange was canceled, timed out or failed.
	Exchanged bool
	Data      []byte // valid until the endpoint posts again
}

// Posted reports whether the Endpoint has an exchange that
// [Domain.NextDatagram] has yet to return.
func (e *Endpoint) Posted() bool { return e.posted }

// PostDatagram starts to swap data, padded with zeros, for the datagram of the
// bound peer or of any that asks. An Endpoint has one exchange at a time.
func (e *Endpoint) PostDatagram(data []byte) error {
	sent := unsafe.Slice((*byte)(&e.c.sent[0]), DatagramSize)
	clear(sent[copy(sent, data):])
	clear(e.c.received[:])
	rc := C.GNI_EpPostDataWId(e.c.ep, unsafe.Pointer(&e.c.sent), DatagramSize, unsafe.Pointer(&e.c.received), DatagramSize, C.uint64_t(e.id)) //nolint:gocritic // a false alarm about cgo's generated code
	e.posted = rc == C.GNI_RC_SUCCESS
	return check("GNI_EpPostDataWId", rc)
}

// CancelDatagram hastens the end of the Endpoint's exchange, if it has one, and
// may discard what a peer has given. If the Endpoint is still Posted afterwards,
// [Domain.NextDatagram] reports the end.
func (e *Endpoint) CancelDatagram() {
	if !e.posted {
		return
	}
	C.GNI_EpPostDataCancelById(e.c.ep, C.uint64_t(e.id)) // it fails if the exchange has ended already
	if !e.bound {
		// The driver drops an unmatched wildcard at once, and no probe reports that.
		e.testDatagram()
	}
}

// NextDatagram returns an exchange that has ended, if there is one.
func (d *Domain) NextDatagram() (g Datagram, ok bool) {
	if C.GNI_PostDataProbeById(d.c.nic, &d.c.datagram) != C.GNI_RC_SUCCESS {
		return g, false
	}
	return d.endpoints[uint32(d.c.datagram)].testDatagram()
}

// testDatagram returns the Endpoint's exchange if it has ended. So has one that
// the library no longer knows of.
func (e *Endpoint) testDatagram() (g Datagram, ended bool) {
	var (
		state         C.gni_post_state_t
		nic, instance C.uint32_t
	)
	rc := C.GNI_EpPostDataTestById(e.c.ep, C.uint64_t(e.id), &state, &nic, &instance)
	if rc == C.GNI_RC_SUCCESS && (state == C.GNI_POST_PENDING || state == C.GNI_POST_REMOTE_DATA) {
		return g, false
	}
	e.posted = false
	g.Endpoint, g.Exchanged = e.id, rc == C.GNI_RC_SUCCESS && state == C.GNI_POST_COMPLETED
	g.Data = unsafe.Slice((*byte)(&e.c.received[0]), DatagramSize)
	return g, true
}
