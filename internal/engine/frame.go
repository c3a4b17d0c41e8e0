package engine

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A frame's header is two words. The top byte of Word is the kind. In the two
// kinds that start a message, the rest of it is flags and the envelope:
//
//	kind:8 flags:8 unused:6 context:16 channel:2 tag:24
//
// In the others it is a number. ID is the sequence number that the message's
// sender gave it.
type kind uint8

const (
	kindEager   kind = iota + 1 // a whole message
	kindBundle                  // several whole messages: see bundle.go
	kindOffer                   // a message's envelope; the payload is its size and key
	kindData                    // the next piece of an offered message
	kindClear                   // send this many bytes of the message
	kindAck                     // this many bytes have arrived
	kindFinish                  // the receiver needs no more of the message
	kindCredit                  // this many more bytes may be sent unasked
	kindFlush                   // answer once all before this has arrived
	kindFlushed                 // that answer
	kindBye                     // nothing follows
)

const (
	flagSync    = 1 << (48 + iota) // eager: send a finish when it matches
	flagPush                       // offer: data follows unasked
	flagEarly                      // offer: it may be taken before it matches
	flagExposed                    // offer: the key is valid
)

const (
	kindShift  = 56
	numberMask = 1<<kindShift - 1
	offerSize  = 32
)

func (k kind) word() uint64 { return uint64(k) << kindShift }

func kindOf(h link.Header) kind  { return kind(h.Word >> kindShift) }
func numberOf(h link.Header) int { return int(h.Word & numberMask) }

// envelopeBits packs everything in env but the peer.
func envelopeBits(env *fabric.Envelope) uint64 {
	return uint64(env.Context)<<contextShift | uint64(env.Channel)<<channelShift | uint64(env.Tag)&tagMask
}

func encodeOffer(b *[offerSize]byte, size int, key link.Key) []byte {
	binary.LittleEndian.PutUint64(b[:], uint64(size))
	for i, word := range key {
		binary.LittleEndian.PutUint64(b[8+8*i:], word)
	}
	return b[:]
}

func decodeOffer(b []byte) (size int, key link.Key, err error) {
	if len(b) != offerSize {
		return 0, key, fmt.Errorf("an offer of %d bytes, not %d", len(b), offerSize)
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

// dispatch is Deliver for any frame.
func (ep *endpoint) dispatch(h link.Header, payload []byte) (more bool) {
	if ep.err != nil {
		return true
	}
	var err error
	switch k := kindOf(h); k {
	case kindEager:
		return ep.onEager(h, payload)
	case kindBundle:
		return ep.unbundle(payload)
	case kindOffer:
		err = ep.onOffer(h, payload)
	case kindData:
		err = ep.onData(h.ID, payload)
	case kindClear:
		err = ep.onClear(h.ID, numberOf(h))
	case kindAck:
		err = ep.onAck(h.ID, numberOf(h))
	case kindFinish:
		err = ep.onFinish(h.ID)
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
		ep.violation(err)
	}
	// Once its sends are over, the program often posts a receive for the answer.
	return kindOf(h) != kindFinish || len(ep.sends) > 0
}

// violation drops a peer that has broken the protocol.
func (ep *endpoint) violation(err error) {
	ep.fail(fmt.Errorf("protocol error: it sent %w", err))
}
