//go:build !race

package cacheline

import "testing"

func TestTheOtherWayOfCopying(t *testing.T) {
	stringCopyIsFast = !stringCopyIsFast // every amd64 has the instruction
	defer func() { stringCopyIsFast = !stringCopyIsFast }()
	t.Run("Copy", TestCopyAgreesWithTheBuiltIn)
	t.Run("Stream", TestStreamingCopiesAsCopyDoes)
}
