//go:build ofi && linux && cgo

package libfabric

// #include "binding.h"
import "C"

import (
	"errors"
	"math/rand/v2"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/regcache"
)

// Rights say what may be done with registered memory.
type Rights uint64

// The rights, each of which includes those before it.
const (
	Source   Rights = C.FI_WRITE | C.FI_REMOTE_READ // this rank may write from it, and peers may read it
	Sink     Rights = Source | C.FI_READ            // this rank may read into it
	Writable Rights = Sink | C.FI_REMOTE_WRITE      // peers may write and update it

	slotRights Rights = C.FI_SEND | C.FI_RECV | C.FI_READ | C.FI_WRITE // none for peers
)

// A Place is a byte of some rank's registered memory, as peers name it.
type Place struct {
	Address uint64 // a virtual address or an offset, as the provider wants
	Key     uint64
}

// Add returns the Place n bytes on.
func (p Place) Add(n int) Place { return Place{p.Address + uint64(n), p.Key} }

// A Region is a registration.
type Region struct {
	Place     Place // of its first byte
	fid, desc C.uintptr_t
}

func addressOf(buf []byte) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(buf))))
}

// Register registers buf, which is not empty. The caller pins buf while a transfer may use it.
func (e *Endpoint) Register(buf []byte, rights Rights) (Region, error) {
	var r C.struct_weft_ofi_region
	var err error
	for range 2 {
		// Keys start at random, so that a stranger cannot guess one. Short ones wrap around,
		// and may meet one that is still in use.
		e.lastKey++
		r.key = C.uint64_t(e.lastKey & e.keyMask)
		err = check("fi_mr_reg", C.weft_ofi_register(e.c, addressOf(buf), C.size_t(len(buf)), C.uint64_t(rights), &r))
		if !errors.Is(err, Errno(C.FI_ENOKEY)) {
			break
		}
		e.lastKey = rand.Uint64()
	}
	if err != nil {
		return Region{}, regcache.Explain(len(buf), err)
	}
	region := Region{Place: Place{Key: uint64(r.key)}, fid: r.fid, desc: r.desc}
	if e.mrMode&C.FI_MR_VIRT_ADDR != 0 {
		region.Place.Address = uint64(addressOf(buf))
	}
	return region, nil
}

// Deregister ends a registration. If that fails, so does the closing of the domain, which reports it.
func (e *Endpoint) Deregister(r Region) { C.weft_ofi_close(r.fid) }

// Memory is a registered mapping, outside Go's heap.
type Memory struct {
	Bytes  []byte // zeroed at first
	Region Region
}

// Alloc maps and registers n bytes, where n is positive.
func (e *Endpoint) Alloc(n int, rights Rights) (*Memory, error) {
	bytes, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	m := &Memory{Bytes: bytes}
	if m.Region, err = e.Register(bytes, rights); err != nil {
		m.unmap()
		return nil, err
	}
	e.memory[m] = struct{}{}
	return m, nil
}

// Free releases what Alloc returned.
func (e *Endpoint) Free(m *Memory) {
	delete(e.memory, m)
	e.Deregister(m.Region)
	m.unmap()
}

func (m *Memory) unmap() { _ = unix.Munmap(m.Bytes) } // which cannot fail for a whole mapping
