package link

// A Dialer is a Fabric whose connections are made by goroutines of its own, which a spinning
// waiter would hold up. The engine is one.
type Dialer interface {
	// Dialing reports whether a connection that this rank has asked for has yet to open or fail.
	Dialing() bool
}
