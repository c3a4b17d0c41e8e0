package oob

// A Fabric has no method by which to say that it encrypts, and a wrapper would hide one. So an
// Opener says it through its context.

import (
	"context"
	"sync/atomic"
)

type witnessKey struct{}

// WitnessEncryption returns a context for an Opener, and a function that reports whether
// [AttestEncryption] has been called with that context.
func WitnessEncryption(ctx context.Context) (_ context.Context, attested func() bool) {
	witness := new(atomic.Bool)
	return context.WithValue(ctx, witnessKey{}, witness), witness.Load
}

// AttestEncryption says that the fabric which is being opened with ctx encrypts its TCP connections.
func AttestEncryption(ctx context.Context) {
	if witness, ok := ctx.Value(witnessKey{}).(*atomic.Bool); ok {
		witness.Store(true)
	}
}
