package fabric

// The bounds of an [Envelope], which packs into 64 bits.
const (
	MaxContexts = 1 << 16   // a Context is below this
	Channels    = 4         // a Channel is below this
	MaxRanks    = 1 << 22   // a job's size is below this
	MaxTag      = 1<<24 - 1 // the greatest Tag
)

// Wildcards.
const (
	AnySource = -1 // as the Peer of a receive or probe
	AnyTag    = -1 // as the Tag of a receive or probe
	AllPeers  = -1 // as the Peer of a flush
)

// An Envelope addresses a message, or selects messages to receive. Context and
// Channel always match exactly.
type Envelope struct {
	Peer    int // the other side's rank in the job
	Tag     int
	Context uint16 // an id that the receiving rank chose
	Channel uint8
}

// Flags modify a send.
type Flags uint8 // the top bit is reserved

const (
	// Sync makes a send complete only after a receive has matched it.
	Sync Flags = 1 << iota

	// More says that the caller does not wait for this send, and will call
	// Progress soon. The fabric may hold the message until then, even if the
	// Op completes, so as to send a burst in one piece. As with any send, only
	// a flush shows that it needs nothing more from this rank.
	More
)

// An Op is one send, receive or flush. The caller allocates it, and may use it
// again once it has completed.
type Op struct {
	Envelope
	Flags Flags
	Buf   []byte

	// Done is called from [Fabric.Progress] when a pending Op completes, with
	// the very pointer by which it was started.
	Done func(op *Op)

	// The fabric sets Err on every completion, and Size, the number of bytes
	// that were sent, on that of a receive.
	Size int
	Err  error

	// Handle is for the fabric's own use while the Op is pending. Its value
	// before that is arbitrary.
	Handle uintptr
}

// A Message describes a message that has arrived and is not yet received.
type Message struct {
	Envelope
	Size int

	// Handle identifies a claimed message to the fabric.
	Handle uintptr
}
