//go:build !race

package vector

func declareAccess(_, _, _ []byte) {}
