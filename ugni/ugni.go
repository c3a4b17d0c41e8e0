// Package ugni is Weft's fabric on uGNI, the interface to the Aries and Gemini
// networks of the Cray XC and XE. It needs Linux, cgo, the library where
// pkg-config finds it as cray-ugni, and the build tag ugni. It has run only on
// a model of that library, and never on the hardware.
//
// A program built with the tag uses this fabric by default, and need not import
// the package. uGNI matches no tags, so the package is a link under the engine. Ranks of one node exchange their messages
// through shared memory, unless WEFT_SHM is 0.
package ugni

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

// Open is a [fabric.Opener], whose Fabric also implements [fabric.RMA] and
// [fabric.Mapper]. In a program built without the ugni tag, it returns an error
// that says so.
func Open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	return open(ctx, cfg)
}
