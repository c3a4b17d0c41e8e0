// Package shm is the link between processes on one host, on Linux.
//
// Each direction of a connection is a ring in anonymous shared memory, whose descriptor
// crosses a Unix socket, so nothing outlives the processes. The socket stays open: a byte
// on it wakes a peer that has said that it sleeps, and its end means that the peer has gone.
//
// A receiver polls only the rings that have been busy, which are its polled set. The sender
// on any other ring sets a bit in the receiver's doorbell. That is on the receiver's control
// page, which all its peers map.
//
// Large messages are copied straight between the processes where the kernel allows it.
package shm

// Config is what a Link is made from.
type Config struct {
	// LocalRanks is how many ranks share the host. More ranks get smaller rings.
	LocalRanks int

	// CrossCopy lets this process and its peers copy to and from each other's memory.
	CrossCopy bool

	// CacheHints lets the link prefetch cache lines, and use streaming stores.
	// Without it, the link makes only plain stores and times none of them.
	CacheHints bool
}
