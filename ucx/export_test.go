//go:build ucx && linux && cgo

package ucx

import "testing"

// Unguard makes a test's endpoints those that ranks have across an adapter.
func Unguard(t *testing.T) {
	usual := guard
	guard = func(a, b address) bool { return false }
	t.Cleanup(func() { guard = usual })
}
