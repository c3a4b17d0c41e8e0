package fabric

// Stats holds one rank's counters. A fabric leaves at zero what its library
// does not reveal.
type Stats struct {
	// Sent has an entry for each link and protocol that has carried a
	// message from this rank.
	Sent []Traffic

	// Endpoints is how many peers the rank has exchanged messages with.
	Endpoints int

	// The greatest lengths that the queues have reached.
	PeakPosted         int // receives waiting for a message
	PeakUnmatched      int // messages waiting for a receive
	PeakUnmatchedBytes int // memory charged for those messages
	PeakPending        int // sends waiting for a connection or for room
}

// Traffic counts the messages sent in one way.
type Traffic struct {
	Link     string // such as "shm" or "tcp"
	Protocol string // such as "eager" or "rendezvous"
	Messages int64
	Bytes    int64
}
