//go:build ugni && linux && cgo

package gni

// #include "binding.h"
import "C"

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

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
	Bytes []byte // nil if the memory is the caller's own
	Place Place  // of its first byte

	domain *Domain
	huge   bool // Bytes is a mapping of huge pages, and not from malloc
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

// Alloc returns n zeroed bytes outside Go's heap, which start a page. The device writes them in
// its default order.
func (d *Domain) Alloc(n int) (*Memory, error) { return d.alloc(n, nil, C.GNI_MEM_READWRITE) }

// AllocData is Alloc for bulk data, which the device may write in any order. That is faster, and
// suits memory that is read only after a completion.
func (d *Domain) AllocData(n int) (*Memory, error) {
	return d.alloc(n, nil, C.GNI_MEM_READWRITE|C.GNI_MEM_RELAXED_PI_ORDERING)
}

// AllocMailboxes is Alloc for memory whose messages Poll reports. It uses huge pages if the node has
// any to spare, since the device caches few translations. It then returns all of those pages, which
// may be more than n bytes.
func (d *Domain) AllocMailboxes(n int) (*Memory, error) {
	if pages, err := mapHugePages(n); err == nil {
		if m, err := d.adopt(&Memory{Bytes: pages, huge: true}, d.c.remote, C.GNI_MEM_READWRITE); err == nil {
			return m, nil
		}
	}
	return d.alloc(n, d.c.remote, C.GNI_MEM_READWRITE)
}

const hugePageSize = 2 << 20

// hugePageFlags ask for pages of hugePageSize, whatever the system's default. A test changes them.
var hugePageFlags = unix.MAP_HUGETLB | unix.MAP_HUGE_2MB

func mapHugePages(n int) ([]byte, error) {
	length := (n + hugePageSize - 1) &^ (hugePageSize - 1)
	return unix.Mmap(-1, 0, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|hugePageFlags)
}

func (d *Domain) alloc(n int, events C.gni_cq_handle_t, flags C.uint32_t) (*Memory, error) {
	// The device and fork both work on whole pages, so none is shared.
	page := C.size_t(os.Getpagesize())
	var p unsafe.Pointer
	if C.posix_memalign(&p, page, (C.size_t(n)+page-1)/page*page) != 0 { //nolint:gocritic // a false alarm about cgo's generated code
		return nil, fmt.Errorf("no memory for %d bytes", n)
	}
	return d.adopt(&Memory{Bytes: unsafe.Slice((*byte)(p), n)}, events, flags)
}

// adopt registers and zeroes m's Bytes, or frees them.
func (d *Domain) adopt(m *Memory, events C.gni_cq_handle_t, flags C.uint32_t) (*Memory, error) {
	if err := retry(func() error { return d.register(m, m.Bytes, events, flags) }); err != nil {
		m.free()
		return nil, err
	}
	clear(m.Bytes)
	return m, nil
}

// Register registers buf, which is not empty, for bulk data as AllocData does. Unless it is
// writable, the device only reads it, and it may be a constant.
//
// The Memory does not keep buf alive. The caller pins buf while the device may use it.
func (d *Domain) Register(buf []byte, writable bool) (*Memory, error) {
	flags := C.uint32_t(C.GNI_MEM_READ_ONLY)
	if writable {
		flags = C.GNI_MEM_READWRITE
	}
	m := d.spare.Get()
	if err := d.register(m, buf, nil, flags|C.GNI_MEM_RELAXED_PI_ORDERING); err != nil {
		d.spare.Put(m)
		return nil, err
	}
	return m, nil
}

// register makes m the registration of buf. It covers whole units of GetAlignment, so that a get
// can be rounded outwards. That adds no page.
func (d *Domain) register(m *Memory, buf []byte, events C.gni_cq_handle_t, flags C.uint32_t) error {
	address := AddressOf(buf)
	start := address &^ (GetAlignment - 1)
	end := (address + uint64(len(buf)) + GetAlignment - 1) &^ (GetAlignment - 1)
	c := d.c
	rc := C.GNI_MemRegister(c.nic, C.uint64_t(start), C.uint64_t(end-start), events, flags, math.MaxUint32, &c.handle)
	if rc == C.GNI_RC_SUCCESS {
		m.domain, m.Place = d, Place{address, Key{uint64(c.handle.qword1), uint64(c.handle.qword2)}}
		d.memory[m] = struct{}{}
	}
	return check("GNI_MemRegister", rc)
}

// AddressOf returns where buf starts. Go does not move what is on its heap.
func AddressOf(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))) }

// Release ends the registration, and frees what the Domain allocated. A peer's later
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
	m.free()
	m.domain.spare.Put(m)
	return nil
}

// free gives back Bytes, which are not registered.
func (m *Memory) free() {
	switch {
	case m.huge:
		_ = unix.Munmap(m.Bytes) // which fails only for what Mmap did not return
	case m.Bytes != nil:
		cgosupport.Free(&m.Bytes[0])
	}
	m.Bytes, m.huge = nil, false
}
