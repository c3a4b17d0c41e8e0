package link

// A Pusher is a Conn that can tell how much it would take at once.
type Pusher interface {
	// HasRoomToPush reports whether Send would take, with no Busy, an RTS and all the fragments
	// of a message of this size.
	HasRoomToPush(size int) bool
}
