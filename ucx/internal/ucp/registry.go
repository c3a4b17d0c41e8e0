//go:build ucx && linux && cgo

package ucp

// #include "binding.h"
import "C"

import (
	"math"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/regcache"
)

// registerFrom is the length from which UCX moves a buffer without copying it, given the
// defaults in library.c.
const registerFrom = 16 << 10

// A memh is a ucp_mem_h, or else C.WEFT_UNREGISTERED or C.WEFT_COPIED.
type memh = C.uintptr_t

type registration = regcache.Entry[memh]

// A registry is the part of a Worker that registers buffers, so that UCX need not do so for
// each transfer.
type registry struct {
	cache     *regcache.Cache[memh]
	shortest  int         // of the buffers that it registers
	onRefusal func(error) // nil once it has been called
	lingering []memh      // see Worker.Free

	// UCX 1.13 ignores the handle of a put, a get, and a receive that reads from its sender.
	ignoresHandles bool
}

func (w *Worker) openRegistry(cfg Config) {
	w.registry = registry{shortest: math.MaxInt, onRefusal: cfg.OnRefusal, ignoresHandles: upTo(13)}
	if w.HasAdapter() {
		w.shortest = registerFrom
	}
	w.cache = regcache.New(regcache.Config[memh]{
		Register: w.register, Deregister: w.deregister, Post: cfg.Post,
		MaxBytes: regcache.WithinLockLimit(cfg.RegCache), MaxCount: regcache.DefaultCount,
	})
}

// closeRegistry needs UCX's context, and that UCX has no request left.
func (w *Worker) closeRegistry() {
	w.cache.Close()
	for _, handle := range w.lingering {
		w.deregister(handle)
	}
}

// Registrations returns the counters of the worker's cache.
func (w *Worker) Registrations() fabric.Registrations { return w.cache.Stats() }

// register asks to write in any case, since UCX's verbs transports do.
func (w *Worker) register(buf []byte, _ bool) (handle memh, err error) {
	var log callLog
	status := C.weft_register(&log.c, w.c, (*C.char)(unsafe.Pointer(&buf[0])), C.size_t(len(buf)), &handle)
	return handle, log.explain(status)
}

func (w *Worker) deregister(handle memh) { C.weft_deregister(w.c, handle) }

// messageHandle returns the handle with which to send or receive buf, until [Slot.Release].
func (s *Slot) messageHandle(buf []byte, fromAnotherHost bool) memh {
	if len(buf) < s.w.shortest {
		return C.WEFT_UNREGISTERED
	}
	if fromAnotherHost && s.w.ignoresHandles {
		// UCX would register the buffer for each message. That costs about as much as this
		// copy, and ends the process if it fails.
		return C.WEFT_COPIED
	}
	return s.registerMessage(buf)
}

// registerMessage has a message copied if it cannot be registered, as when it is in a read-only
// mapping. UCX would fail in the same way, and by then the peer would be waiting for the data.
func (s *Slot) registerMessage(buf []byte) memh {
	var err error
	if s.registration, err = s.w.cache.Acquire(buf, s.receiving); err == nil {
		return s.registration.Handle
	}
	if s.w.onRefusal != nil {
		s.w.onRefusal(regcache.Explain(len(buf), err))
		s.w.onRefusal = nil
	}
	return C.WEFT_COPIED
}

// accessHandle is like messageHandle, for a put or a get. Those cannot be copied, so what fails
// to register is left to UCX, which does not need it for a peer that shares memory.
func (s *Slot) accessHandle(buf []byte) memh {
	if len(buf) < s.w.shortest {
		return C.WEFT_UNREGISTERED
	}
	if !s.w.ignoresHandles {
		if e, err := s.w.cache.Acquire(buf, true); err == nil {
			s.registration = e
			return e.Handle
		}
	}
	s.unregistered = len(buf)
	return C.WEFT_UNREGISTERED
}
