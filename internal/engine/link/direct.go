package link

import "github.com/weft-hpc/weft/fabric"

// A Taker is a Conn whose next frame costs no more to read than a poll does to find it.
type Taker interface {
	// Take consumes the next frame if it has arrived, its header's Word agrees with word in
	// the bits of mask, and its payload fits buf. It copies the payload, and returns the Word
	// and the payload's length. It calls nothing in the engine.
	//
	// If no frame has arrived it may spin for a microsecond or two, provided that maySpin is not nil and agrees.
	Take(word, mask uint64, buf []byte, maySpin func() bool) (got uint64, n int, ok bool)
}

// A DirectReceiver is a Fabric that can receive a message with no Op, as straight from a
// [Taker]. The engine is one.
type DirectReceiver interface {
	// RecvDirect is for a caller that would otherwise post a receive and poll at once. If it
	// reports true, it has received the message that this receive would have, and has filled in
	// the wildcards of want. Otherwise it has done nothing, which it is always free to do.
	// It may spin for the message, as [Taker.Take] does with maySpin.
	RecvDirect(want *fabric.Envelope, buf []byte, maySpin func() bool) (size int, ok bool)

	// HasTaker reports whether the connection to a peer is open, and is a [Taker].
	HasTaker(peer int) bool
}
