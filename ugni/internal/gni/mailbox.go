//go:build ugni && linux && cgo

package gni

// #cgo nocallback weft_gni_next
// #cgo nocallback GNI_SmsgSendWTag
// #include "binding.h"
import "C"

import "unsafe"

// A Mailbox is where the messages of one peer land: a part of a block from
// [Domain.AllocMailboxes], zeroed before the peer learns of it.
type Mailbox struct {
	Block        Place
	Offset, Size uint32
}

func (m Mailbox) c() C.struct_weft_mailbox {
	return C.struct_weft_mailbox{
		block: C.uint64_t(m.Block.Address), handle: m.Block.Key.c(), offset: C.uint32_t(m.Offset), size: C.uint32_t(m.Size),
	}
}

// MailboxSize returns the least size of a Mailbox.
func (d *Domain) MailboxSize() (int, error) {
	var size C.uint
	rc := C.weft_gni_mailbox_size(C.uint16_t(d.config.Credits), C.uint32_t(d.config.MessageSize), &size)
	return int(size), check("GNI_SmsgBufferSizeNeeded", rc)
}

// OpenMailbox readies a bound Endpoint for Send and Next.
func (e *Endpoint) OpenMailbox(local, remote Mailbox) error {
	config := e.domain.config
	rc := C.weft_gni_open_mailbox(e.c, C.uint16_t(config.Credits), C.uint32_t(config.MessageSize), local.c(), remote.c())
	return check("GNI_SmsgInit", rc)
}

// Outgoing returns the buffer of a slot below Sends. The library may read it
// again at any time from Send to the slot's Completion.
func (d *Domain) Outgoing(slot int) []byte {
	return d.outgoing[slot*d.config.MessageSize:][:d.config.MessageSize]
}

// Send sends the first n bytes of a slot's buffer, unless there is no credit.
func (e *Endpoint) Send(slot, n int) (sent bool, err error) {
	message := unsafe.Pointer(&e.domain.Outgoing(slot)[0])
	rc := C.GNI_SmsgSendWTag(e.c.ep, message, C.uint32_t(n), nil, 0, C.uint32_t(slot), 0)
	if rc == C.GNI_RC_NOT_DONE {
		return false, nil
	}
	return rc == C.GNI_RC_SUCCESS, check("GNI_SmsgSendWTag", rc)
}

// A Message is in a mailbox. The library does not say how long it is, nor
// align it.
type Message struct{ start unsafe.Pointer }

// Bytes returns the first n bytes, which the sender must have sent.
func (m Message) Bytes(n int) []byte { return unsafe.Slice((*byte)(m.start), n) }

// Next releases the Message that it returned before, and returns the next if
// there is one.
func (e *Endpoint) Next() (m Message, ok bool, err error) {
	rc := C.weft_gni_next(e.c)
	if rc == C.GNI_RC_NOT_DONE {
		return m, false, nil
	}
	return Message{e.c.message}, rc == C.GNI_RC_SUCCESS, check("reading the mailbox", rc)
}
