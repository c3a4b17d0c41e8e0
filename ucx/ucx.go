// Package ucx is Weft's fabric on UCX, which reaches InfiniBand, RoCE, shared
// memory and TCP. It needs Linux, cgo, UCX 1.13 or later where pkg-config finds
// it, and the build tag ucx. UCX's own UCX_* settings apply.
//
// A program built with the tag uses this fabric by default, and need not import
// the package. UCX itself matches tags and moves data. The package adds only what
// UCX leaves out: connecting on first use, flushes that wait for matching, and
// surviving a failed peer.
package ucx

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

// Open is a [fabric.Opener], whose Fabric also implements [fabric.RMA]. In a
// program built without the ucx tag, it returns an error that says so.
func Open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	return open(ctx, cfg)
}
