//go:build ugni && linux && cgo

package gni

// #include "binding.h"
import "C"

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

// A Key is the handle of a registration, which peers may use too.
type Key [2]uint64

func (k Key) c() C.gni_mem_handle_t {
	return C.gni_mem_handle_t{qword1: C.uint64_t(k[0]), qword2: C.uint64_t(k[1])}
}

// A Place is an address in some rank's registered memory.
type Place struct {
	Address uint64
	Key     Key
}

// Add returns the Place n bytes on.
func (p Place) Add(n int) Place { return Place{p.Address + uint64(n), p.Key} }

// Memory is registered with the device until Release or [Domain.Close].
type Memory struct {
	Bytes []byte
	Place Place // of Bytes

	domain    *Domain
	pin       cgosupport.Pin
	allocated bool // Bytes is C memory of its own
}

// registrationLimit returns how many registrations the job may have on this node. That is
// the device's count, unless the driver reports a lower limit for the job.
func registrationLimit(device Device, cred credentials) int {
	count := 2048
	if device == Aries {
		count = 4096
	}
	var job C.gni_job_res_desc_t
	rc := C.GNI_GetJobResInfo(C.uint32_t(cred.device), C.uint8_t(cred.ptag), C.GNI_JOB_RES_MDD, &job)
	if rc != C.GNI_RC_SUCCESS || job.limit == 0 {
		return count
	}
	return int(min(uint64(job.limit), uint64(count)))
}

// Alloc returns n zeroed bytes outside Go's heap, which start a page.
func (d *Domain) Alloc(n int) (*Memory, error) { return d.alloc(n, nil) }

// AllocMailboxes is Alloc for memory whose messages Poll reports.
func (d *Domain) AllocMailboxes(n int) (*Memory, error) { return d.alloc(n, d.c.remote) }

func (d *Domain) alloc(n int, events C.gni_cq_handle_t) (*Memory, error) {
	// The device and fork both work on whole pages, so none is shared.
	page := C.size_t(os.Getpagesize())
	var p unsafe.Pointer
	if C.posix_memalign(&p, page, (C.size_t(n)+page-1)/page*page) != 0 { //nolint:gocritic // a false alarm about cgo's generated code
		return nil, fmt.Errorf("no memory for %d bytes", n)
	}
	m := &Memory{Bytes: unsafe.Slice((*byte)(p), n), domain: d, allocated: true}
	if err := retry(func() error { return check("GNI_MemRegister", m.register(events, C.GNI_MEM_READWRITE)) }); err != nil {
		C.free(p)
		return nil, err
	}
	clear(m.Bytes)
	return m, nil
}

// Register pins and registers buf, which is not empty, or returns nil if the
// library refuses. Unless it is writable, the device only reads it, and it may
// be a constant.
func (d *Domain) Register(buf []byte, writable bool) *Memory {
	flags := C.uint32_t(C.GNI_MEM_READ_ONLY)
	if writable {
		flags = C.GNI_MEM_READWRITE
	}
	m := d.spare.Get()
	m.Bytes, m.domain = buf, d
	m.pin.Hold(buf)
	if m.register(nil, flags) != C.GNI_RC_SUCCESS {
		m.recycle()
		return nil
	}
	return m
}

// register covers whole units of GetAlignment, so that a get can be rounded
// outwards. That adds no page.
func (m *Memory) register(events C.gni_cq_handle_t, flags C.uint32_t) C.gni_return_t {
	address := AddressOf(m.Bytes)
	start := address &^ (GetAlignment - 1)
	end := (address + uint64(len(m.Bytes)) + GetAlignment - 1) &^ (GetAlignment - 1)
	c := m.domain.c
	rc := C.GNI_MemRegister(c.nic, C.uint64_t(start), C.uint64_t(end-start), events, flags, math.MaxUint32, &c.handle)
	if rc == C.GNI_RC_SUCCESS {
		m.Place = Place{address, Key{uint64(c.handle.qword1), uint64(c.handle.qword2)}}
		m.domain.memory[m] = struct{}{}
	}
	return rc
}

// AddressOf returns where buf starts. Go does not move what is on its heap.
func AddressOf(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))) }

// Release ends the registration, and frees what Alloc allocated. A peer's later
// access fails, or reaches the next registration to get the same descriptor. If
// the library refuses, the memory stays for [Domain.Close], which tries again and
// reports it.
func (m *Memory) Release() { _ = m.release() }

func (m *Memory) release() error {
	c := m.domain.c
	c.handle = m.Place.Key.c()
	if err := check("GNI_MemDeregister", C.GNI_MemDeregister(c.nic, &c.handle)); err != nil {
		return err
	}
	delete(m.domain.memory, m)
	m.recycle()
	return nil
}

// recycle lets go of memory that is not registered, and keeps the record.
func (m *Memory) recycle() {
	m.pin.Release()
	if m.allocated {
		cgosupport.Free(&m.Bytes[0])
	}
	m.Bytes, m.allocated = nil, false
	m.domain.spare.Put(m)
}
