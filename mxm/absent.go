//go:build !(mxm && linux && cgo)

package mxm

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

func open(context.Context, fabric.Config) (fabric.Fabric, error) {
	return nil, errors.New("fabric mxm is not in this program: build it with -tags mxm, on Linux, with cgo")
}
