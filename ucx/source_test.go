//go:build ucx && linux && cgo

package ucx_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/forgetest"
	"github.com/weft-hpc/weft/ucx"
)

func TestTagThatNamesNoRank(t *testing.T) { forgetest.FalseSource(t, ucx.Open, ucx.SendAs) }
