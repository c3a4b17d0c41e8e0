package comm

// A noCopy field makes go vet object to a copy of its struct. It goes first, where it
// takes no room.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}
