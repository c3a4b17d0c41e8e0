//go:build ugni && linux && cgo

package backend

import (
	"github.com/weft-hpc/weft/internal/gni"
	"github.com/weft-hpc/weft/ugni"
)

func init() { Provide("ugni", ugni.Open, gni.Describe) }
