package fabric

import "context"

// Mapper is the optional interface of a [Fabric] whose ranks can share memory,
// so that one-sided access is loads and stores. It is preferred to [RMA] for a
// window whose members are on one host, and can all share memory.
//
// Unlike a Fabric's, these methods may block, and may be called from any
// goroutine at any time, also during another call.
type Mapper interface {
	// Share allocates n bytes, where n is positive, for peers to map. It
	// returns an error that matches [errors.ErrUnsupported] if none could.
	Share(n int) (Shared, error)

	// Map maps a peer's Shared, given its Key. After any error, such as for a
	// peer on another host, the caller uses messages instead.
	Map(ctx context.Context, key []byte) (Mapping, error)
}

// A Mapping is memory that several ranks have. The processor's atomic
// instructions work on it between all of them.
type Mapping interface {
	// Bytes starts out zeroed and aligned to 8 bytes. It is valid until Close,
	// whatever becomes of the other ranks or the Fabric.
	Bytes() []byte

	// Close unmaps the memory from this rank. It is called once.
	Close()
}

// Shared is a [Mapping] as its owner has it.
type Shared interface {
	Mapping

	// Key is what a peer passes to [Mapper.Map].
	Key() []byte

	// Seal says that no more peers will map it. Close implies it.
	Seal()
}
