//go:build !(ugni && linux && cgo)

package ugni

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

func open(context.Context, fabric.Config) (fabric.Fabric, error) {
	return nil, errors.New("fabric ugni is not in this program: build it with -tags ugni, on Linux, with cgo")
}
