package engine

// A frame costs both sides more than a small message in it does, and on shared
// memory it waits for the line that the receiver polls to cross twice. So the tail
// of a burst travels in bundles, each one frame of several whole messages:
//
//	word:8 payload:length       (bytes, little-endian)
//
// The word is the envelope as in a header, with the length above it. A send is
// complete once it is in the bundle, and no frame overtakes that.

import (
	"encoding/binary"
	"errors"

	"github.com/weft-hpc/weft/internal/engine/link"
)

const (
	bundledHeader = 8
	lengthShift   = 48
	lineSize      = 64

	// A message is worth a second copy if at least this many fit a bundle.
	leastBundled = 8
	// A bundle goes once it has this many, so that the receiver can start.
	bundleMessages = 16
	// promptSends is how many messages of a burst go at once: see [link.Burst].
	promptSends = 8
)

var errBadBundle = errors.New("a message that runs past its bundle")

// A bundler is the part of an endpoint that gathers messages.
type bundler struct {
	maxBundled int // the size of a message; negative if the link takes no bundles
	burst      link.Burst
	bundle     []byte // of limits.Bundle bytes, once one has been needed
	filled     int    // bytes
	bundled    int    // messages
	touched    byte   // keeps the compiler from dropping the reads that fetch a bundle
}

// bundleFits reports whether a bundle is under way, and has room for n bytes.
func (b *bundler) bundleFits(n int) bool {
	return b.bundled > 0 && b.filled+bundledHeader+n <= len(b.bundle)
}

// startBundle makes a new bundle ready, if the burst is long enough for one.
func (ep *endpoint) startBundle() bool {
	if !ep.burst.Holds(ep.engine.polls, promptSends) || ep.bundled > 0 && !ep.sendBundle(true) {
		return false
	}
	if ep.bundle == nil {
		ep.bundle = make([]byte, ep.limits.Bundle)
	}
	ep.enlist()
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

// sendBundle reports false if the link is busy.
func (ep *endpoint) sendBundle(more bool) bool {
	if ep.conn.Send(link.Header{Word: kindBundle.word()}, ep.bundle[:ep.filled], more) == link.Busy {
		return false
	}
	ep.burst.Add(ep.bundled - 1)
	ep.filled, ep.bundled = 0, 0
	return true
}

// unbundle is Deliver for each message of a bundle.
func (ep *endpoint) unbundle(bundle []byte) (more bool) {
	e, source := ep.engine, key(ep.peer)<<sourceShift
	// Each message says where the next is, so lines that another core has written
	// would otherwise come one by one.
	for i := lineSize; i < len(bundle); i += lineSize {
		ep.touched += bundle[i]
	}
	at, price := 0, 0
	for len(bundle)-at >= bundledHeader {
		word := binary.LittleEndian.Uint64(bundle[at:])
		k, start := source|key(word&envelopeMask), at+bundledHeader
		if at = start + int(word>>lengthShift); at > len(bundle) {
			break
		}
		payload, q := bundle[start:at], &e.posted[k.channel()]
		price += creditFor(len(payload))
		op := q.matchOldest(k)
		if op == nil {
			if op = e.match(k); op == nil {
				ep.keep(link.Header{Word: word & envelopeMask}, payload)
				continue
			}
		}
		e.completeReceive(op, len(payload))
		copy(op.Buf, payload)
	}
	if at != len(bundle) {
		ep.violation(errBadBundle)
		return false
	}
	// A waiter that has all it wanted is better served by a pause.
	return (!ep.spend(price) || ep.replenish()) && (e.stats.posted.now > 0 || len(e.done) == 0)
}
