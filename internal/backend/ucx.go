//go:build ucx && linux && cgo

package backend

import (
	"github.com/weft-hpc/weft/internal/ucp"
	"github.com/weft-hpc/weft/ucx"
)

func init() { Provide("ucx", ucx.Open, ucp.Describe) }
