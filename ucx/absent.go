//go:build !(ucx && linux && cgo)

package ucx

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

func open(context.Context, fabric.Config) (fabric.Fabric, error) {
	return nil, errors.New("fabric ucx is not in this program: build it with -tags ucx, on Linux, with cgo")
}
