package fabric

import "iter"

// Lister is the optional interface of a [Fabric] that can show its queue of
// unmatched messages, which helps to explain a wait. Of any other fabric, only
// what a probe finds is shown.
type Lister interface {
	// Unmatched yields, in any order, the messages on a channel that have
	// arrived and are neither received nor claimed. It is called like a method
	// of the Fabric, and no other is called while it runs.
	Unmatched(channel uint8) iter.Seq[Message]
}
