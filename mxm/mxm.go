// Package mxm is Weft's fabric on Mellanox's MXM 3.x, for InfiniBand clusters
// that have no UCX. It needs Linux, cgo, libmxm and the build tag mxm. It has
// run only on a model of the library: see docs/mxm.md.
//
// A program built with the tag uses this fabric by default, and need not import
// the package. MXM itself matches tags and moves data. The package adds what MXM
// leaves out: flushes, a way to sleep, and the ending of operations on a failed
// peer.
package mxm

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

// Open is a [fabric.Opener]. Its Fabric also implements [fabric.RMA], unless
// MXM_TLS leaves some rank without a network transport. In a program built
// without the mxm tag, it returns an error that says so.
func Open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	return open(ctx, cfg)
}
