package fabric

// RMA is the optional interface of a [Fabric] whose library reads and writes
// remote memory. On a Fabric without it, one-sided access goes by messages.
//
// Fabric's rules hold here too: one goroutine calls at a time, nothing blocks,
// and a method that starts an [Op] reports whether it has already completed.
// Such an Op has the region's owner as its Peer, and the rest of its Envelope
// is ignored. It cannot be canceled, and completes with a [*PeerError] once
// the owner has failed. Ops are unordered until FlushRemote.
//
// The owner may be this rank. An owner takes no part in an access, except that
// it must keep calling Progress and Arm.
//
// The caller passes only ranges that are not empty and lie within the region.
// They may have any alignment, except in Atomic.
type RMA interface {
	// Native reports whether Atomic can do kind on a word of 4 or 8 bytes.
	// The answer never changes. Where it differs by rank, a window uses only
	// the kinds that all its members have.
	Native(kind AtomicKind, width int) bool

	// Alloc makes a region of n bytes, where n is positive.
	Alloc(n int) (Region, error)

	// Free releases a region, once every rank has flushed its accesses to it
	// and will start no more. Peers may detach it before or after. Close
	// frees the regions that remain.
	Free(r Region)

	// Attach prepares to access the region of peer that has the given Key. It
	// keeps no reference to key. An error that only the first access can
	// reveal, such as a peer that cannot be reached, is that Op's.
	Attach(peer int, key []byte) (Remote, error)

	// Detach releases a Remote on which no Op is pending, and whose puts have
	// been flushed or have failed. Close detaches those that remain.
	Detach(r Remote)

	// Put starts to copy op.Buf to r, at an offset in bytes. The Op completes
	// when the buffer may be reused, which may be before the data arrives.
	Put(op *Op, r Remote, offset int) (done bool)

	// Get starts to fill op.Buf from r, at an offset in bytes.
	Get(op *Op, r Remote, offset int) (done bool)

	// Atomic starts to apply a native operation to the word of r at offset.
	// The word's width is len(op.Buf), and offset is a multiple of it. On
	// completion the word has been updated, and op.Buf, which may have any
	// alignment, holds its old value in the machine's byte order.
	//
	// It is atomic against other calls of Atomic with that width, on any rank,
	// but not against Put, Get or the owner's own instructions.
	Atomic(op *Op, r Remote, offset int, a Atomic) (done bool)

	// FlushRemote starts an Op that completes when every Put and Atomic to
	// op.Peer started before it has taken effect there. It waits for no later
	// Op, and for no message to be matched. With [AllPeers] it covers every
	// peer, and reports the failure of any of them that it waited for.
	FlushRemote(op *Op) (done bool)
}

// A Region is memory of this rank that others can access.
type Region struct {
	// Bytes starts out zeroed and aligned to 64 bytes. It is outside Go's
	// heap, and valid until Free or Close.
	Bytes []byte

	// Key is what a peer passes to Attach. Its length may differ by rank.
	Key []byte

	// Handle identifies the region to the fabric.
	Handle uintptr
}

// A Remote identifies an attached region to the fabric.
type Remote uintptr

// An Atomic is an operation on one word. For a word of 4 bytes, only the low
// halves of the values count.
type Atomic struct {
	Kind    AtomicKind
	Operand uint64
	Compare uint64 // for AtomicCompareSwap alone
}

// An AtomicKind says what an [Atomic] stores in the word.
type AtomicKind uint8

// The kinds of [Atomic].
const (
	AtomicAdd         AtomicKind = iota // word + Operand, wrapping around
	AtomicAnd                           // word & Operand
	AtomicOr                            // word | Operand
	AtomicXor                           // word ^ Operand
	AtomicSwap                          // Operand
	AtomicCompareSwap                   // Operand, if the word equals Compare
)
