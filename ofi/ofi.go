// Package ofi is Weft's fabric on libfabric, which reaches HPE's Slingshot, AWS's EFA,
// Omni-Path, verbs and TCP. It needs Linux, cgo, the library where pkg-config finds it,
// and the build tag ofi. It has run on TCP and soft RoCE, and never on an adapter.
//
// A program built with the tag uses this fabric by default, and need not import the
// package. The package is a link under the engine, which matches the tags. Ranks of one
// host use Weft's shared memory.
package ofi

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

// Open is a [fabric.Opener], whose Fabric also implements [fabric.RMA] and [fabric.Mapper].
// In a program built without the ofi tag, it returns an error that says so.
func Open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	return open(ctx, cfg)
}
