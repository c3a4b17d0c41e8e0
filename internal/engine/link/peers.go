package link

// A PeerTracker is a Fabric that knows which peers it has used. A caller that must follow its
// earlier messages with another can then leave out the rest, and so not connect to them.
type PeerTracker interface {
	// MayHaveSentTo reports false only if no message to a peer has been started.
	MayHaveSentTo(peer int) bool
}
