//go:build ugni && linux && cgo

package gni

// #cgo nocallback weft_gni_poll
// #include "binding.h"
import "C"

import (
	"fmt"
	"unsafe"
)

// Events are what one Poll found. They are valid until the next.
type Events struct {
	Completions []Completion

	// Senders has, for each message that has arrived, the name that its
	// sender gave to Bind. After an Overrun some are missing.
	Senders []uint32
	Overrun bool
}

// A Completion is the end of an [Endpoint.Send] or an [Endpoint.Post].
type Completion struct {
	Post bool
	Slot int
	Err  *TransactionError
}

// A TransactionError is the device's report of a failed operation.
type TransactionError struct {
	text string

	// Recoverable says that the same operation may succeed if posted again.
	Recoverable bool
}

func (e *TransactionError) Error() string { return "uGNI transaction failed: " + e.text }

// Poll reads a bounded number of events. After an error, which lasts, no
// outstanding operation will be heard of again.
func (d *Domain) Poll() (*Events, error) {
	if d.lost != nil {
		return nil, d.lost
	}
	c, events := d.c, &d.events
	if rc := C.weft_gni_poll(c); rc != C.GNI_RC_SUCCESS {
		d.lost = check("reading the local completion queue", rc)
		return nil, d.lost
	}
	events.Completions = events.Completions[:0]
	for _, found := range c.completions[:c.completed] {
		done := Completion{Post: bool(found.is_post), Slot: int(found.id)}
		if found.failed {
			done.Err = explain(found.entry)
		}
		events.Completions = append(events.Completions, done)
	}
	events.Senders = unsafe.Slice((*uint32)(&c.senders[0]), c.arrived)
	events.Overrun = bool(c.overrun)
	return events, nil
}

func explain(entry C.gni_cq_entry_t) *TransactionError {
	err := &TransactionError{text: fmt.Sprintf("status %d", C.gni_cq_get_status(entry))}
	text := make([]byte, 1024)
	if C.GNI_CqErrorStr(entry, unsafe.Pointer(&text[0]), C.uint32_t(len(text)-1)) == C.GNI_RC_SUCCESS {
		err.text = C.GoString(chars(text))
	}
	var recoverable C.uint32_t
	err.Recoverable = C.GNI_CqErrorRecoverable(entry, &recoverable) == C.GNI_RC_SUCCESS && recoverable != 0
	return err
}
