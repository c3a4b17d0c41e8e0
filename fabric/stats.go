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

	// Registrations is zero unless the rank uses an RDMA adapter.
	Registrations Registrations
}

// Registrations counts how the buffers of large transfers were registered with
// an adapter. If Made keeps growing while a program reuses its buffers, they
// are not Go's memory, or WEFT_REG_CACHE is too small for them.
type Registrations struct {
	Made    int64 // transfers that had to register their buffer
	Reused  int64 // transfers that found it registered
	Failed  int64 // transfers whose buffer the adapter refused
	Evicted int64 // registrations given up for lack of room
	Bytes   int   // of the program's buffers that are kept registered now
}

// Traffic counts the messages sent in one way.
type Traffic struct {
	Link     string // such as "shm" or "tcp"
	Protocol string // such as "eager" or "rendezvous"
	Messages int64
	Bytes    int64
}
