//go:build ofi && linux && cgo

package libfabric

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cgosupport"
)

// Close closes the endpoint, after which the provider uses no buffer. It calls deregister at the
// point where the caller must end every [Region] of its own. It frees all [Memory]. Peers should
// have been told to stop sending.
func (e *Endpoint) Close(deregister func()) error {
	if e.crashesMidRead() && !e.await(readPending) {
		deregister() // the provider does nothing unless it is polled
		return fmt.Errorf("the endpoint is left open: a peer has stopped in the middle of a read, and %s would crash", version())
	}
	if strings.HasSuffix(e.Provider, "ofi_rxm") && e.receives > 0 {
		e.awaitSilence()
	}
	var errs []error
	closeFID := func(what string, fid unsafe.Pointer) {
		errs = append(errs, check("closing the "+what, C.weft_ofi_close(C.uintptr_t(uintptr(fid)))))
	}
	// A region that is bound to the endpoint must close before it. Any other must outlast the
	// operations that use it, which only the endpoint's closing ends.
	bound := e.mrMode&C.FI_MR_ENDPOINT != 0
	if bound {
		e.cancelReceives()
	} else {
		closeFID("endpoint", unsafe.Pointer(e.c.ep))
	}
	deregister()
	for m := range e.memory {
		e.Deregister(m.Region)
	}
	if bound {
		closeFID("endpoint", unsafe.Pointer(e.c.ep))
	}
	closeFID("completion queue", unsafe.Pointer(e.c.cq))
	closeFID("event queue", unsafe.Pointer(e.c.eq))
	closeFID("address vector", unsafe.Pointer(e.c.av))
	closeFID("domain", unsafe.Pointer(e.c.domain))
	closeFID("fabric", unsafe.Pointer(e.c.fabric))
	if err := errors.Join(errs...); err != nil {
		return err // and the memory stays, since the provider may still use it
	}

	for m := range e.memory {
		m.unmap()
	}
	for _, first := range e.records {
		cgosupport.Free(first)
	}
	C.fi_freeinfo(e.c.info)
	cgosupport.Free(e.c)
	return nil
}

// crashesMidRead reports whether this is the tcp provider from before version 1.18. If that is
// closed with a read partly answered, it frees the read's record twice.
func (e *Endpoint) crashesMidRead() bool {
	return e.Provider == tcpProvider && C.fi_version() < 1<<16|18
}

// awaitSilence discards messages until they stop coming. rxm frees a connection before it empties
// its own queue, and crashes if it finds a message of that connection there.
func (e *Endpoint) awaitSilence() {
	const silence = 2 * time.Millisecond
	start := time.Now()
	for lastEnd := start; time.Since(start) < patience; {
		polled := time.Now()
		completions, err := e.Poll()
		if err != nil || len(completions) == 0 && polled.Sub(lastEnd) > silence {
			return
		}
		for _, c := range completions {
			lastEnd = polled
			if c.Received {
				e.Repost(c.Slot)
			}
		}
	}
}

// cancelReceives takes back the posted receives, so that their region can close.
func (e *Endpoint) cancelReceives() {
	unposted := e.c.to_post[:e.c.to_post_count]
	e.c.to_post_count = 0
	for _, s := range e.slots[:e.receives] {
		if slices.Contains(unposted, s.handle) {
			s.pending = nonePending
		} else if s.pending == receivePending {
			C.weft_ofi_cancel(e.handle, s.handle)
		}
	}
	e.await(receivePending) // in vain, for one that a dead peer has begun to fill
}

// patience is how long Close waits while no operation ends.
const patience = time.Second

// await polls until no slot has an operation of this kind, and reports whether it came to that.
func (e *Endpoint) await(kind pendingKind) bool {
	lastEnd := time.Now()
	for slices.ContainsFunc(e.slots, func(s *Slot) bool { return s.pending == kind }) {
		completions, err := e.Poll()
		switch {
		case len(completions) > 0:
			lastEnd = time.Now()
		case err != nil || time.Since(lastEnd) > patience:
			return false
		}
	}
	return true
}
