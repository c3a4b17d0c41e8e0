//go:build ucx && linux && cgo

package ucx

import (
	"testing"

	"github.com/weft-hpc/weft/fabric"
)

// SendAs is Send to a connected peer, with another source in the tag.
func SendAs(f fabric.Fabric, op *fabric.Op, source int) bool {
	if wrapped, ok := f.(messagesOnly); ok {
		f = wrapped.Fabric
	}
	r := f.(*rank)
	for r.pendingLookups > 0 { // they read the rank
		r.Progress()
	}
	defer func(own int) { r.Config.Rank = own }(r.Config.Rank)
	r.Config.Rank = source
	return r.Send(op)
}

// DisableErrorHandling makes a test's endpoints those that ranks have across an adapter.
func DisableErrorHandling(t *testing.T) {
	usual := useErrorHandling
	useErrorHandling = func(a, b address) bool { return false }
	t.Cleanup(func() { useErrorHandling = usual })
}
