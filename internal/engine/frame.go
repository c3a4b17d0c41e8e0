package engine

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A frame's header is two words. ID is the sequence number that the message's sender
// gave it. The top byte of Word is the kind. In an eager frame or an RTS, the rest of
// Word is flags and the envelope:
//
//	kind:8 flags:8 unused:6 context:16 channel:2 tag:24
//
// In the other kinds it is a number, n.
type kind uint8

const (
	kindEager     kind = iota + 1 // a whole message
	kindBundle                    // several whole messages
	kindRTS                       // request to send: an envelope, with the size and a key as payload
	kindData                      // the next fragment of a message
	kindCTS                       // clear to send the first n bytes of the message
	kindCTSFrames                 // the same, in fragments that need no landing
	kindAck                       // n bytes of the message have arrived
	kindFIN                       // the receiver has finished with the message
	kindCredit                    // n more bytes may be sent unasked
	kindFlush                     // asks for a kindFlushed
	kindFlushed                   // every frame before the kindFlush has arrived
	kindBye                       // no frame follows
)

const (
	flagSync      = 1 << (48 + iota) // eager: send a FIN when it matches
	flagPush                         // RTS: the data follows without a CTS
	flagEarly                        // RTS: the data may be fetched before it matches
	flagExposed                      // RTS: the key is valid
	flagFanOut                       // RTS: the sender has long messages for other peers too
	flagUnhurried                    // RTS: the FIN need not wake a sender that computes
)

const (
	kindShift  = 56
	numberMask = 1<<kindShift - 1
	rtsSize    = 32 // of the payload
)

func (k kind) word() uint64 { return uint64(k) << kindShift }

func kindOf(h link.Header) kind  { return kind(h.Word >> kindShift) }
func numberOf(h link.Header) int { return int(h.Word & numberMask) }

func encodeRTS(b *[rtsSize]byte, size int, key link.Key) []byte {
	binary.LittleEndian.PutUint64(b[:], uint64(size))
	for i, word := range key {
		binary.LittleEndian.PutUint64(b[8+8*i:], word)
	}
	return b[:]
}

func decodeRTS(b []byte) (size int, key link.Key, err error) {
	if len(b) != rtsSize {
		return 0, key, fmt.Errorf("an RTS of %d bytes, not %d", len(b), rtsSize)
	}
	n := binary.LittleEndian.Uint64(b)
	if n > numberMask {
		return 0, key, fmt.Errorf("a message size of %d bytes", n)
	}
	for i := range key {
		key[i] = binary.LittleEndian.Uint64(b[8+8*i:])
	}
	return int(n), key, nil
}

// dispatch is the general path of Deliver: it passes a frame to the handler for its kind.
func (ep *endpoint) dispatch(h link.Header, payload []byte) (more bool) {
	if ep.err != nil {
		return true
	}
	var err error
	switch k := kindOf(h); k {
	case kindEager:
		return ep.onEager(h, payload)
	case kindBundle:
		return ep.onBundle(payload)
	case kindRTS:
		err = ep.onRTS(h, payload)
	case kindData:
		err = ep.onData(h.ID, payload)
	case kindCTS:
		err = ep.onCTS(h.ID, numberOf(h), ep.limits.Fragment)
	case kindCTSFrames:
		err = ep.onCTS(h.ID, numberOf(h), ep.limits.Frame)
	case kindAck:
		err = ep.onAck(h.ID, numberOf(h))
	case kindFIN:
		err = ep.onFIN(h.ID)
	case kindCredit:
		err = ep.onCredit(numberOf(h))
	case kindFlush:
		ep.sendControl(kindFlushed, 0, 0)
	case kindFlushed:
		err = ep.onFlushed()
	case kindBye:
		ep.onBye()
	default:
		err = fmt.Errorf("a frame of unknown kind %d", k)
	}
	if err != nil {
		ep.protocolError(err)
	}
	// Pause once the last send or receive has completed. The program often posts a receive for
	// the peer's next message then, which need not be copied to the unmatched queue.
	switch kindOf(h) {
	case kindFIN:
		return len(ep.sends) > 0
	case kindData:
		return len(ep.recvs) > 0 || ep.engine.expectsMore()
	}
	return true
}

// expectsMore reports whether nothing has completed in this poll, or a receive waits on the
// channel of the last Op that has.
func (e *Engine) expectsMore() bool {
	last := len(e.done) - 1
	return last < 0 || !e.posted[e.done[last].Channel%fabric.Channels].Empty()
}

// protocolError fails a peer that has broken the protocol. err describes what it sent.
func (ep *endpoint) protocolError(err error) {
	ep.fail(fmt.Errorf("protocol error: it sent %w", err))
}
