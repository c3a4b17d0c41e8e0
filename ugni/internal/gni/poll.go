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

	Failed      bool
	Recoverable bool // the same operation may succeed if it is posted again

	entry C.gni_cq_entry_t
}

// Err returns the device's description of a failure.
func (c Completion) Err() error {
	text := make([]byte, 1024)
	if C.GNI_CqErrorStr(c.entry, unsafe.Pointer(&text[0]), C.uint32_t(len(text)-1)) != C.GNI_RC_SUCCESS {
		return fmt.Errorf("uGNI transaction failed with status %d", C.gni_cq_get_status(c.entry))
	}
	return fmt.Errorf("uGNI transaction failed: %s", C.GoString(chars(text)))
}

// Poll reads a bounded number of events. After an error, which lasts, no
// outstanding operation will be heard of again.
func (d *Domain) Poll() (*Events, error) {
	if d.pollErr != nil {
		return nil, d.pollErr
	}
	c, events := d.c, &d.events
	if rc := C.weft_gni_poll(c); rc != C.GNI_RC_SUCCESS {
		d.pollErr = check("reading the local completion queue", rc)
		return nil, d.pollErr
	}
	events.Completions = events.Completions[:0]
	for _, found := range c.completions[:c.completed] {
		events.Completions = append(events.Completions, Completion{
			Post: bool(found.is_post), Slot: int(found.id),
			Failed: bool(found.failed), Recoverable: bool(found.recoverable), entry: found.entry,
		})
	}
	events.Senders = unsafe.Slice((*uint32)(&c.senders[0]), c.arrived)
	events.Overrun = bool(c.overrun)
	return events, nil
}
