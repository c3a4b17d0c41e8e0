package link

import "github.com/weft-hpc/weft/fabric"

// An Assistant is a Link that spends idle polls on work that a peer can also do alone, such as
// part of a long copy. That pays while the rank waits, but not while it computes. The engine
// is an Assistant too: it passes the caller's word on to its links.
type Assistant interface {
	// SetAssisting says whether the polls from now on may assist. At first they may. It is turned off
	// only while no goroutine waits, so an Arm meanwhile need not ask to be woken to assist, or by
	// an unhurried frame.
	SetAssisting(on bool)
}

// Unhurried is a flag for a send on a [ViewFabric]. It says that the caller does nothing about the send's
// completion, other than to tell a goroutine that waits for it. Waking a rank that computes would
// cost it tens of microseconds, and gain nothing.
const Unhurried fabric.Flags = 1 << 7

// An UnhurriedSender is a Conn that can send a frame without waking a peer that computes.
type UnhurriedSender interface {
	// SendUnhurried is Send for a frame with no payload, which may wait for the peer's next poll if
	// that peer has armed while it was not assisting.
	SendUnhurried(h Header) Result
}
