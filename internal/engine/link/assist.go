package link

// An Assistant is a Link that spends idle polls on work that a peer can also do alone, such as
// part of a long copy. That pays while the rank waits, but not while it computes. The engine
// is an Assistant too: it passes the caller's word on to its links.
type Assistant interface {
	// SetAssisting says whether the polls from now on may assist. At first they may.
	SetAssisting(on bool)
}
