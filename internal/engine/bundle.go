package engine

// A small message costs both sides less than the frame around it does, and on shared
// memory each frame also waits for a cache line that the receiver polls. So all but the
// first messages of a burst travel in bundles. A bundle is one frame that holds several
// eager messages, each of them as:
//
//	length:16 unused:6 context:16 channel:2 tag:24     (one little-endian word)
//	payload
//
// A long burst of large messages has its RTS frames bundled too, each as:
//
//	length:16 1:1 unused:47
//	word:64 id:64 payload
//
// An eager send is complete once it is in the bundle. No later frame overtakes the bundle, which
// goes when it is full, or else at the next poll.

import (
	"encoding/binary"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/match"
)

const (
	bundledHeader = 8
	lengthShift   = 48
	bundledRTS    = 1 << 47
	frameHeader   = 16
	lineSize      = 64

	// A message is worth a second copy if at least this many fit a bundle.
	leastBundled = 8
	// A bundle goes once it has this many, so that the receiver can start.
	bundleMessages = 16
	// promptSends is how many messages of a burst go at once: see [link.Burst].
	promptSends = 8
)

var (
	errBadBundle     = errors.New("a message that runs past its bundle")
	errBadBundledRTS = errors.New("a frame in a bundle that is no RTS")
)

// A bundler is the part of an endpoint that gathers messages.
type bundler struct {
	maxBundled int // the largest message to bundle; negative if the link takes no bundles
	burst      link.Burst
	bundle     []byte // of limits.Bundle bytes, once one has been needed
	filled     int    // bytes in bundle
	bundled    int    // messages in bundle
	readAhead  byte   // keeps the compiler from dropping onBundle's reads ahead
}

// bundleFits reports whether a bundle is under way, and has room for n bytes.
func (b *bundler) bundleFits(n int) bool {
	return b.bundled > 0 && b.filled+bundledHeader+n <= len(b.bundle)
}

// startBundle sends the bundle that is full, if any, and begins another. It reports false
// if the burst is too short for a bundle so far, or the link is busy.
func (ep *endpoint) startBundle() bool {
	if !ep.burst.Holds(ep.engine.polls, promptSends) || ep.bundled > 0 && !ep.sendBundle(true) {
		return false
	}
	if ep.bundle == nil {
		ep.bundle = make([]byte, ep.limits.Bundle)
	}
	ep.joinArbiter()
	return true
}

// addToBundle adds a message, and returns the place for its n bytes.
func (b *bundler) addToBundle(envelope uint64, n int) []byte {
	entry := b.bundle[b.filled:][: bundledHeader+n : bundledHeader+n]
	b.filled += len(entry)
	b.bundled++
	binary.LittleEndian.PutUint64(entry, uint64(n)<<lengthShift|envelope)
	return entry[bundledHeader:]
}

// bundleRTS puts an RTS in a bundle, and reports false if it has to go by itself.
func (ep *endpoint) bundleRTS(h link.Header, payload []byte) bool {
	n := frameHeader + len(payload)
	if n > ep.maxBundled || !ep.bundleFits(n) && !ep.startBundle() {
		return false
	}
	entry := ep.addToBundle(bundledRTS, n)
	binary.LittleEndian.PutUint64(entry, h.Word)
	binary.LittleEndian.PutUint64(entry[8:], h.ID)
	copy(entry[frameHeader:], payload)
	if ep.bundled == bundleMessages {
		ep.sendBundle(true)
	}
	return true
}

// onBundledRTS reports false if the peer has broken the protocol, or has failed.
func (ep *endpoint) onBundledRTS(entry []byte) bool {
	var h link.Header
	if len(entry) >= frameHeader {
		h = link.Header{Word: binary.LittleEndian.Uint64(entry), ID: binary.LittleEndian.Uint64(entry[8:])}
	}
	if kindOf(h) != kindRTS {
		ep.protocolError(errBadBundledRTS)
		return false
	}
	ep.dispatch(h, entry[frameHeader:])
	return ep.err == nil
}

// sendBundle reports false if the link is busy.
func (ep *endpoint) sendBundle(more bool) bool {
	if ep.conn.Send(link.Header{Word: kindBundle.word()}, ep.bundle[:ep.filled], more) == link.Busy {
		return false
	}
	ep.burst.Add(ep.bundled - 1)
	ep.filled, ep.bundled = 0, 0
	return true
}

// onBundle does for each message of a bundle what Deliver does for an eager frame.
func (ep *endpoint) onBundle(bundle []byte) (more bool) {
	// Read every cache line now, so that they come from the sender's core together. The
	// loop below would fetch them one by one, since each message says where the next is.
	for i := lineSize; i < len(bundle); i += lineSize {
		ep.readAhead += bundle[i]
	}
	e, credit := ep.engine, 0
	for len(bundle) >= bundledHeader {
		word := binary.LittleEndian.Uint64(bundle)
		end := bundledHeader + int(word>>lengthShift)
		if end > len(bundle) {
			break
		}
		payload := bundle[bundledHeader:end]
		bundle = bundle[end:]
		if word&bundledRTS != 0 {
			if !ep.onBundledRTS(payload) {
				return false
			}
			continue
		}
		credit += creditFor(len(payload))
		k := match.From(ep.peer, word)
		if op := e.posted[k.Channel()].MatchOldest(k); op != nil && fits(op, payload) {
			op.Peer, op.Tag = k.Source(), k.Tag()
			e.completeEager(op, len(payload))
			link.CopyShort(op.Buf, payload)
		} else {
			e.receiveBundled(k, op, payload)
		}
	}
	if len(bundle) > 0 {
		ep.protocolError(errBadBundle)
		return false
	}
	// As in Deliver, pause if receives have completed and no other is waiting.
	return ep.charge(credit) && (e.stats.posted.now > 0 || len(e.done) == 0)
}

// receiveBundled is the general path for a message of a bundle. Op is the receive that it has
// matched already, or nil.
func (e *Engine) receiveBundled(k match.Key, op *fabric.Op, payload []byte) {
	if op == nil {
		op = e.posted[k.Channel()].Match(k)
	}
	if op == nil {
		copy(e.allocate(e.addUnmatched(k, len(payload))), payload)
		return
	}
	op.Peer, op.Tag = k.Source(), k.Tag()
	e.receiveEager(op, payload)
}
