//go:build !(ofi && linux && cgo)

package ofi

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

func open(context.Context, fabric.Config) (fabric.Fabric, error) {
	return nil, errors.New("fabric ofi is not in this program: build it with -tags ofi, on Linux, with cgo")
}
