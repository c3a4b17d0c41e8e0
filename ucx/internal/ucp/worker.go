//go:build ucx && linux && cgo

package ucp

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/cgosupport"
	"github.com/weft-hpc/weft/internal/host"
)

// A Worker is a UCP context with one worker. One goroutine at a time may use it
// and what it has made.
type Worker struct {
	Warnings string // what UCX said as it started, such as of a misspelt setting
	Address  []byte // what a peer passes to [Slot.Connect]

	// NetworkAddress is like Address, but leaves the peer no choice of shared memory. It is
	// nil if the worker has no network besides loopback.
	NetworkAddress []byte

	c      *C.struct_weft_worker // in C's memory
	info   contextInfo
	queues []queue
	slots  []*Slot
	registry

	alarm *alarm.Alarm // wakes the caller when UCX's descriptor is ready
	timer *time.Timer  // wakes the caller when nothing else would

	refusedSince   time.Time // since when UCX has been idle and has refused to be armed, or zero
	unreported     bool      // Arm has polled and found something, which Progress has yet to report
	pollWhileArmed bool      // some peer cannot wake this worker
}

// pollsPerCall returns how many empty polls one Progress makes before it returns. A call from
// Go to C costs as much as eight polls of shared memory, and a message that arrives during that
// call is seen late.
func (w *Worker) pollsPerCall(localRanks int) C.int {
	switch {
	case host.Oversubscribed(localRanks): // the sender may need this core
		return 1
	case w.info.has("tcp/"): // each may be a system call
		return 8
	}
	return 32
}

// A Config describes the rank that a Worker serves.
type Config struct {
	Ranks      int // in the job, or zero if that is unknown
	LocalRanks int // on this host, likewise
	RegCache   int // the bytes that may stay registered between transfers

	Wake func()         // is called from a goroutine, after [Worker.Arm]
	Post func(f func()) // is called from any goroutine, and has the Worker's user call f

	// OnRefusal is called the first time that a message is copied because it could not be registered.
	OnRefusal func(error)
}

// Open starts UCX.
func Open(cfg Config) (*Worker, error) {
	w := &Worker{c: &cgosupport.Calloc[C.struct_weft_worker](1)[0]}
	var (
		log    callLog
		status C.ucs_status_t
	)
	cgosupport.KeepSignals(func() { // its lock also keeps queuesMadeBy from seeing another Open's queues
		w.queues = queuesMadeBy(func() { status = C.weft_open(&log.c, C.int(cfg.Ranks), C.int(cfg.LocalRanks), w.c) })
	})
	if !CanRepairQueues() {
		w.queues = nil
	}
	w.info = contextInfo(C.GoString(w.c.info))
	cgosupport.Free(w.c.info)
	err := log.explain(status)
	if err != nil {
		cgosupport.Free(w.c)
		if strings.Contains(log.String(), "File too large") { // the status does not tell
			err = fmt.Errorf("%w: no room for shared memory within the limit on file size (ulimit -f): %w", host.ErrExhausted, err)
		}
		return nil, err
	}

	w.Warnings = log.String()
	if w.info.ignoresEFA() {
		w.Warnings = strings.TrimPrefix(w.Warnings+"; "+efaWarning, "; ")
	}
	w.c.polls = w.pollsPerCall(cfg.LocalRanks)
	w.openRegistry(cfg)

	w.Address, err = w.packAddress(0)
	if err == nil && w.hasNetwork() {
		w.NetworkAddress, err = w.packAddress(C.UCP_WORKER_ADDRESS_FLAG_NET_ONLY)
	}
	var fd C.int
	if err == nil {
		err = log.explain(C.ucp_worker_get_efd(w.c.handle, &fd))
	}
	if err == nil {
		w.alarm, err = alarm.New(int(fd), cfg.Wake)
	}
	w.timer = time.AfterFunc(time.Hour, cfg.Wake)
	w.timer.Stop()
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// HasAdapter reports whether the worker can use an RDMA adapter.
func (w *Worker) HasAdapter() bool { return w.info.hasAdapter() }

// hasNetwork reports whether some transport leads out of this network namespace.
func (w *Worker) hasNetwork() bool {
	return w.HasAdapter() || slices.ContainsFunc(w.info.transports(), func(name string) bool {
		return strings.HasPrefix(name, "tcp/") && name != "tcp/lo"
	})
}

func (w *Worker) packAddress(flags C.uint32_t) ([]byte, error) {
	attr := C.ucp_worker_attr_t{
		field_mask:    C.UCP_WORKER_ATTR_FIELD_ADDRESS | C.UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
		address_flags: flags,
	}
	if status := Status(C.ucp_worker_query(w.c.handle, &attr)); status != OK { //nolint:gocritic // a false alarm about cgo's generated code
		return nil, status
	}
	defer C.ucp_worker_release_address(w.c.handle, attr.address)
	return C.GoBytes(unsafe.Pointer(attr.address), C.int(attr.address_length)), nil
}

func (w *Worker) handle() C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(w.c))) }

// Progress polls briefly. It returns the id of the first slot to have
// completed, which leads to the others through [Slot.Next], or zero.
func (w *Worker) Progress() (first uintptr, worked bool) {
	id := C.weft_progress(w.handle())
	worked, w.unreported = w.unreported, false
	if id == C.WEFT_IDLE {
		return 0, worked
	}
	w.refusedSince = time.Time{}
	return uintptr(id), true
}

// SuppressLog says whether Progress drops UCX's warnings and errors. After a death they
// would only repeat, on the program's standard output, what the caller is told.
func (w *Worker) SuppressLog(on bool) { w.c.suppress_log = C.bool(on) }

// pollInterval is the period of the timer, and how long UCX may refuse to be armed before the
// timer stands in.
const pollInterval = time.Millisecond

// PollWhileArmed has a timer wake the worker from now on, because some peer cannot.
func (w *Worker) PollWhileArmed() { w.pollWhileArmed = true }

// Arm reports whether there is nothing to do, and wake will be called when
// there is.
//
// UCX refuses while a send waits for room in shared memory, since nothing would
// signal that. If the receiver has stopped or died it refuses for good, so a
// timer stands in.
func (w *Worker) Arm() bool {
	if w.unreported {
		return false
	}
	status := C.weft_arm(w.c)
	switch {
	case status == C.UCS_OK:
		w.refusedSince = time.Time{}
		w.alarm.Set()
		if w.pollWhileArmed {
			w.timer.Reset(pollInterval)
		}
		return true
	case status == C.UCS_INPROGRESS:
		w.refusedSince, w.unreported = time.Time{}, true
	case w.refusedSince.IsZero():
		w.refusedSince = time.Now()
	case time.Since(w.refusedSince) >= pollInterval:
		w.timer.Reset(pollInterval)
		return true
	}
	return false
}

// A Message has arrived, and matched no receive.
type Message struct {
	Tag    uint64
	Length int
	Handle uintptr // for [Slot.RecvClaimed]
}

// Probe finds the earliest message whose tag agrees with tag in the bits of
// mask. With claim, it also takes the message out of matching.
func (w *Worker) Probe(tag, mask uint64, claim bool) (Message, bool) {
	m := C.weft_probe(w.handle(), C.uint64_t(tag), C.uint64_t(mask), C.bool(claim))
	return Message{Tag: uint64(m.tag), Length: int(m.length), Handle: uintptr(m.handle)}, m.handle != 0
}

// An Endpoint is a connection to a worker. Zero is none.
type Endpoint uintptr

// Connect makes an endpoint, which can be used at once. The slot stays pending
// for good, unless the endpoint fails.
//
// Only an endpoint that handles errors is sure to notice a failure, and can be dropped. The
// transport from a worker to itself cannot handle them. Two workers pair their endpoints in the
// order in which each makes them, and both of a pair must agree on handleErrors.
func (s *Slot) Connect(address []byte, handleErrors bool) (Endpoint, error) {
	if len(address) == 0 {
		return 0, errors.New("its UCX address is empty")
	}
	var (
		log callLog
		ep  C.uintptr_t
	)
	err := log.explain(C.weft_connect(&log.c, s.c, (*C.char)(unsafe.Pointer(&address[0])), C.bool(handleErrors), &ep))
	return Endpoint(ep), err
}

// shortSize is the longest message that each of UCX's usual transports can send within the call.
const shortSize = 88

// SendNow reports whether it has sent a message within the call, which takes no
// slot, copy or pin. If not, it has done nothing, and [Slot.Send] will tell why.
func (ep Endpoint) SendNow(buf []byte, tag uint64) bool {
	return len(buf) <= shortSize &&
		bool(C.weft_send_now(C.uintptr_t(ep), (*C.char)(unsafe.Pointer(unsafe.SliceData(buf))), C.size_t(len(buf)), C.uint64_t(tag)))
}

// Disconnect drops an endpoint that handles errors, without its peer's help.
// What is pending on it fails during later calls of Progress.
func (ep Endpoint) Disconnect() { C.weft_disconnect(C.uintptr_t(ep)) }

// Close ends the worker, its endpoints and whatever is pending, and returns
// what UCX had to say about the leftovers. Memory and keys must be gone first.
func (w *Worker) Close() (warnings string) {
	w.timer.Stop()
	if w.alarm != nil {
		w.alarm.Close()
	}
	for _, s := range w.slots {
		s.Cancel()
		if s.c.request != 0 && s.receiving {
			// The receive has matched. A sender on this host may have been asked to write
			// straight to its buffer, and nothing can withdraw that.
			s.Leak()
		}
	}
	var log callLog
	C.weft_destroy_worker(&log.c, w.c)
	for _, s := range w.slots {
		s.Release()
		cgosupport.Free(s.c)
	}
	w.closeRegistry()
	C.weft_destroy_context(&log.c, w.c)
	cgosupport.Free(w.c)
	*w = Worker{registry: w.registry} // for Registrations
	return log.String()
}
