package link

// A Dialer is a Fabric that connects to a peer when it first sends to it. That takes long, and on most
// links needs goroutines that a spinning waiter would hold up. The engine is one.
type Dialer interface {
	// Dialing reports whether a connection that this rank has asked for has yet to open or fail.
	Dialing() bool
}
