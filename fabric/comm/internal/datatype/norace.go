//go:build !race

package datatype

// Without the race detector, a view has nothing to hide its writes from.
type hiding struct{}

func (hiding) hidesWrites() bool       { return false }
func (*View) unpackHidden([]byte, int) {}
