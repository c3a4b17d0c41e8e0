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
	r.lookups.running.Wait() // they read the rank
	defer func(own int) { r.cfg.Rank = own }(r.cfg.Rank)
	r.cfg.Rank = source
	return r.Send(op)
}

// Unguard makes a test's endpoints those that ranks have across an adapter.
func Unguard(t *testing.T) {
	usual := guard
	guard = func(a, b address) bool { return false }
	t.Cleanup(func() { guard = usual })
}
