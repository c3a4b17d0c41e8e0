//go:build ofi && linux && cgo

package libfabric

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

// Config is what an [Endpoint] is opened with.
type Config struct {
	Rank, Ranks int
	OneHost     bool
	Secret      []byte // the job's

	SlotSize   int // the bytes of each [Slot], a multiple of 64, and so the longest message
	Operations int // about the most that will be pending, apart from receives
}

// An Endpoint is a reliable datagram endpoint, with a domain and a completion queue of its own.
type Endpoint struct {
	Provider, Domain string
	Unasked          bool   // the provider is TCP for lack of an adapter, and not by the user's wish
	Name             []byte // what peers pass to Insert
	WaitFD           int    // see TryWait; -1 if the provider has none

	InjectSize  int  // the longest message for Inject
	MaxTransfer int  // the most bytes in one Read or Write
	PinsPages   bool // a registration locks memory for an adapter
	MaxRegions  int  // how many registrations the provider handles well; zero if it does not say

	c      *C.struct_weft_ofi_endpoint
	handle C.uintptr_t // c, for the fast paths
	mrMode C.int

	lastKey, keyMask uint64
	memory           map[*Memory]struct{} // all that Alloc has made and Free has not
	slots            []*Slot              // by ID, the receives first
	records          []*C.struct_weft_ofi_slot
	receives         int
	completions      []Completion
}

// An Address names a peer to one Endpoint.
type Address uint64

// Open chooses a provider and a domain, and opens an endpoint with its receives posted. If the
// best provider does not open, it tries no other.
func Open(cfg Config) (e *Endpoint, err error) {
	setDefaults(cfg)
	// Providers are loaded by the first call, and several install signal handlers as they open.
	cgosupport.KeepSignals(func() { e, err = open(cfg) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", version(), err)
	}
	return e, nil
}

func open(cfg Config) (*Endpoint, error) {
	info, chosen, err := findProvider(cfg)
	if err != nil {
		return nil, err
	}
	domain := info.domain_attr
	e := &Endpoint{
		Provider: chosen.provider, Domain: chosen.domain, Unasked: chosen.unasked,
		InjectSize:  int(info.tx_attr.inject_size),
		MaxTransfer: int(min(info.ep_attr.max_msg_size, math.MaxInt32)),
		PinsPages:   domain.mr_mode&(C.FI_MR_LOCAL|C.FI_MR_ALLOCATED) != 0,
		MaxRegions:  int(min(domain.mr_cnt, math.MaxInt32)),

		c: &cgosupport.Calloc[C.struct_weft_ofi_endpoint](1)[0], mrMode: domain.mr_mode,
		lastKey: rand.Uint64(), keyMask: math.MaxUint64 >> (64 - 8*min(domain.mr_key_size, 8)),
		memory: map[*Memory]struct{}{},
	}
	e.handle = C.uintptr_t(uintptr(unsafe.Pointer(e.c)))
	e.c.info, e.c.slot_size = info, C.size_t(cfg.SlotSize)
	if err := e.start(cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("provider %s, domain %s: %w", e.Provider, e.Domain, err), e.Close(func() {}))
	}
	return e, nil
}

func (e *Endpoint) start(cfg Config) error {
	if e.MaxTransfer < cfg.SlotSize {
		return fmt.Errorf("its messages have at most %d bytes, and %d are needed", e.MaxTransfer, cfg.SlotSize)
	}
	if err := e.prepareCache(); err != nil {
		return err
	}
	var call *C.char
	status := C.weft_ofi_open(e.c, C.size_t(cfg.Ranks), C.size_t(cfg.Operations), &call) //nolint:gocritic // a false alarm about cgo's generated code
	if status != 0 {
		return fmt.Errorf("%s: %w", C.GoString(call), Errno(-status))
	}
	e.WaitFD = int(e.c.wait_fd)

	name := make([]byte, 256)
	length := C.size_t(len(name))
	if err := check("fi_getname", C.weft_ofi_getname(e.c, (*C.char)(unsafe.Pointer(&name[0])), &length)); err != nil {
		return err
	}
	e.Name = name[:length]

	receives, err := e.NewSlots(int(min(e.c.info.rx_attr.size, C.WEFT_RECEIVES)))
	if err != nil {
		return err
	}
	e.receives = len(receives)
	for _, s := range receives {
		e.Repost(s)
	}
	_, err = e.Poll() // nobody knows the name yet, so nothing completes
	return err
}

// Insert returns the address of the endpoint with this name, which must be of the same provider.
func (e *Endpoint) Insert(name []byte) (Address, error) {
	if len(name) != len(e.Name) { // the library would read that many bytes
		return 0, fmt.Errorf("its endpoint's name has %d bytes, and this rank's has %d", len(name), len(e.Name))
	}
	var address C.fi_addr_t
	err := check("fi_av_insert", C.weft_ofi_insert(e.c, (*C.char)(unsafe.Pointer(&name[0])), &address))
	return Address(address), err
}
