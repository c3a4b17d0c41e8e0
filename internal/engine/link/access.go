package link

import "github.com/weft-hpc/weft/fabric"

// An Accessor is a Link whose device reads, writes and updates the memory of other ranks. The
// engine makes a [fabric.RMA] of it.
//
// It reaches every rank, also this one and those whose frames go by another link. A device's
// atomics are atomic only against each other, so no rank may have a shorter way to a word.
type Accessor interface {
	// Native is as in [fabric.RMA].
	Native(kind fabric.AtomicKind, width int) bool

	// Alloc returns n bytes that every rank can access by key. They are zeroed, aligned to 64
	// bytes, outside Go's heap, and valid until Free or [Link.Close].
	Alloc(n int) (memory []byte, key Key, err error)
	Free(key Key)

	// Start starts an access, and reports whether it has copied all of a put's data already.
	// The engine has asked for the connection to a.Peer, which need not be there yet.
	Start(a *Access) (copied bool)

	// Abandon says that a peer has failed or is closing, which the link may not know if another
	// carries that peer's frames. Every access to the peer must end without its further help.
	Abandon(peer int)
}

// An Access is one put, get or atomic. Accesses may end in any order.
type Access struct {
	Kind   AccessKind
	Peer   int
	Key    Key // of the peer's memory
	Offset int // into that, in bytes
	Buf    []byte
	Atomic fabric.Atomic // for that kind alone, whose old value goes to Buf

	// Done is called once, during [Link.Poll], when the link has let go of Buf. A nil error says
	// that the access has taken effect. If the peer has failed, the error is a [*fabric.PeerError].
	Done func(err error)
}

// An AccessKind says what an [Access] does.
type AccessKind uint8

// The kinds of [Access].
const (
	Get AccessKind = iota
	Put
	Atomic
)
