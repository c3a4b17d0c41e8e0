package shm

// A receiver that keeps up with a stream is polling the very line that the sender
// wants next, so each frame waits for that line to cross twice. The tail of a
// burst therefore travels in bundles, each one record of several frames:
//
//	word:8 id:8 length:2 payload:length       (bytes, little-endian)

import (
	"encoding/binary"
	"errors"

	"github.com/weft-hpc/weft/internal/link"
)

const (
	bundledHeader = 18
	// maxBundled is the largest payload that is worth a second copy.
	maxBundled = 1 << 10
	// A bundle goes once it has either of these, so that the receiver can start.
	bundleFrames = 16
	bundleBytes  = 4 << 10

	maxBundle = bundleBytes + bundledHeader + maxBundled

	// promptSends is how many frames of a burst go at once: see [link.Burst].
	promptSends = 8
)

var errBadBundle = errors.New("protocol error: it sent a frame that runs past its bundle")

// A bundler is the part of a conn that gathers frames.
type bundler struct {
	burst   link.Burst
	bundle  []byte // the ring has room for it
	bundled int    // frames
	holding bool   // the conn is in link.holding
}

// hold adds a frame to the bundle, unless there is no room for a new one.
func (c *conn) hold(h link.Header, payload []byte) bool {
	if c.bundled == 0 {
		if !c.out.hasRoom(maxBundle) {
			return false
		}
		c.out.prepare(min(bundleFrames*(bundledHeader+len(payload)), bundleBytes))
		if !c.holding {
			c.holding = true
			c.link.holding = append(c.link.holding, c)
		}
	}
	var head [bundledHeader]byte
	binary.LittleEndian.PutUint64(head[:], h.Word)
	binary.LittleEndian.PutUint64(head[8:], h.ID)
	binary.LittleEndian.PutUint16(head[16:], uint16(len(payload)))
	c.bundle = append(append(c.bundle, head[:]...), payload...)
	if c.bundled++; c.bundled == bundleFrames || len(c.bundle) >= bundleBytes {
		c.sendBundle()
	}
	return true
}

func (c *conn) sendBundle() {
	c.out.write(link.Header{}, c.bundle, bundleFlag)
	c.bundle, c.bundled = c.bundle[:0], 0
	c.announce()
}

// sendBundles sends what the conns were holding for this poll.
func (l *Link) sendBundles() {
	for _, c := range l.holding {
		if c.holding = false; c.bundled > 0 && !c.closed {
			c.sendBundle()
		}
	}
	l.holding = l.holding[:0]
}

// unbundle delivers all the frames of a bundle, and reports what the last Deliver did.
func (c *conn) unbundle(bundle []byte) (more bool) {
	for len(bundle) >= bundledHeader && !c.closed {
		head, rest := (*[bundledHeader]byte)(bundle), bundle[bundledHeader:]
		n := int(binary.LittleEndian.Uint16(head[16:]))
		if n > len(rest) {
			break
		}
		bundle = rest[n:]
		more = c.receiver.Deliver(link.Header{Word: binary.LittleEndian.Uint64(head[:]), ID: binary.LittleEndian.Uint64(head[8:])}, rest[:n])
	}
	if len(bundle) > 0 && !c.closed {
		c.fail(errBadBundle)
	}
	return more
}
