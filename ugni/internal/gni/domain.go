//go:build ugni && linux && cgo

package gni

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/cgosupport"
	"github.com/weft-hpc/weft/internal/freelist"
)

// How many operations may be outstanding. Together they leave most of the local
// queue for the credits that the library returns, as an overrun there is fatal.
const (
	Sends = 512
	Posts = 128
)

// DrainTimeout bounds a wait for the device to end an operation, which takes no
// help from the peer.
const DrainTimeout = 20 * time.Second

const modes = C.GNI_CDM_MODE_FORK_PARTCOPY | C.GNI_CDM_MODE_ERR_NO_KILL | C.GNI_CDM_MODE_FAST_DATAGRAM_POLL |
	C.GNI_CDM_MODE_FMA_SHARED | C.GNI_CDM_MODE_FMA_SMALL_WINDOW

// attachTries allows for signals, which interrupt the call.
const attachTries = 100

// An Address names a Domain to its peers.
type Address struct {
	NIC, Instance uint32
}

// A MailboxConfig is the size of every mailbox in a job.
type MailboxConfig struct {
	Credits     int // messages on their way
	MessageSize int
}

// A Domain is a communication domain, attached to the node's device, with one
// queue for its own operations and one for arriving messages.
type Domain struct {
	Device        Device
	Address       Address
	Registrations int // how many the job may have on this node, among all its processes

	c           *C.struct_weft_domain
	descriptors []C.gni_post_descriptor_t // in C memory, like outgoing
	outgoing    []byte                    // one message for each of Sends
	config      MailboxConfig

	endpoints map[uint32]*Endpoint
	memory    map[*Memory]struct{}
	spare     freelist.List[Memory]
	events    Events
	waiters   *waiters // nil until StartWaiters
	pollErr   error    // why completions can no longer be trusted
}

// Open returns a Domain. Its error says whether the device or the credentials
// are missing.
func Open(config MailboxConfig) (*Domain, error) {
	device, deviceErr := findDevice()
	cred, credErr := readCredentials(getenv)
	if err := errors.Join(deviceErr, credErr); err != nil {
		return nil, err
	}
	instance, err := newInstance()
	if err != nil {
		return nil, err
	}
	d := &Domain{
		Device: device, Address: Address{Instance: instance}, config: config,
		c:           &cgosupport.Calloc[C.struct_weft_domain](1)[0],
		descriptors: cgosupport.Calloc[C.gni_post_descriptor_t](Posts + 1), // with interruptSlot
		outgoing:    cgosupport.Calloc[byte](Sends * config.MessageSize),
		endpoints:   map[uint32]*Endpoint{}, memory: map[*Memory]struct{}{},
	}
	d.c.descriptors = &d.descriptors[0]
	cgosupport.KeepSignals(func() { err = d.attach(cred) })
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Domain) attach(cred credentials) error {
	c := d.c
	rc := C.GNI_CdmCreate(C.uint32_t(d.Address.Instance), C.uint8_t(cred.ptag), C.uint32_t(cred.cookie), modes, &c.cdm) //nolint:gocritic // a false alarm about cgo's generated code
	if err := check("GNI_CdmCreate", rc); err != nil {
		return err
	}
	var nic C.uint32_t
	for range attachTries {
		rc = C.GNI_CdmAttach(c.cdm, C.uint32_t(cred.device), &nic, &c.nic) //nolint:gocritic // a false alarm about cgo's generated code
		if rc != C.GNI_RC_NOT_DONE {
			break
		}
	}
	if err := check("GNI_CdmAttach", rc); err != nil {
		return fmt.Errorf("using device %d with the job's credentials: %w", cred.device, err)
	}
	d.Address.NIC = uint32(nic)
	d.Registrations = registrationLimit(d.Device, cred)
	if err := check("GNI_CqCreate", C.GNI_CqCreate(c.nic, C.WEFT_LOCAL_EVENTS, 0, C.GNI_CQ_BLOCKING, nil, nil, &c.local)); err != nil { //nolint:gocritic // a false alarm about cgo's generated code
		return err
	}
	return check("GNI_CqCreate", C.GNI_CqCreate(c.nic, C.WEFT_REMOTE_EVENTS, 0, C.GNI_CQ_BLOCKING, nil, nil, &c.remote)) //nolint:gocritic // a false alarm about cgo's generated code
}

// Close waits for the device to end what is outstanding, and releases all that
// was made from the Domain, in the order that the library needs.
//
// If the device may still be busy, Close destroys the domain as it stands, and
// leaves allocated the C memory that the library knows of.
func (d *Domain) Close() error {
	defer freeInstance(d.Address.Instance)
	d.stopWaiters()
	err := d.pollErr
	if err == nil {
		err = d.releaseAll()
	}
	if d.c.cdm != nil {
		err = errors.Join(err, check("GNI_CdmDestroy", C.GNI_CdmDestroy(d.c.cdm)))
	}
	if err == nil {
		cgosupport.Free(&d.outgoing[0])
		cgosupport.Free(&d.descriptors[0])
		cgosupport.Free(d.c)
	}
	return err
}

// releaseAll waits for each endpoint to fall idle and destroys it, and then releases the memory
// and the queues.
func (d *Domain) releaseAll() error {
	for _, e := range d.endpoints {
		e.CancelDatagram()
	}
	deadline := time.Now().Add(DrainTimeout)
	for _, e := range d.endpoints {
		for pause := time.Duration(0); !e.unbind(); pause = min(pause+time.Microsecond, time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("the device was still busy after %v", DrainTimeout)
			}
			events, err := d.Poll()
			if err != nil {
				return err
			}
			if _, ok := d.NextDatagram(); !ok && len(events.Completions) == 0 {
				time.Sleep(pause)
			}
		}
		if err := e.destroy(); err != nil {
			return err
		}
	}
	var errs []error
	for m := range d.memory {
		errs = append(errs, m.release())
	}
	for _, cq := range []C.gni_cq_handle_t{d.c.local, d.c.remote} {
		if cq != nil {
			errs = append(errs, check("GNI_CqDestroy", C.GNI_CqDestroy(cq)))
		}
	}
	return errors.Join(errs...)
}
