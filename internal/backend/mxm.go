//go:build mxm && linux && cgo

package backend

import (
	"github.com/weft-hpc/weft/internal/libmxm"
	"github.com/weft-hpc/weft/mxm"
)

func init() { Provide("mxm", mxm.Open, libmxm.Describe) }
