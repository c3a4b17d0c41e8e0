//go:build mxm && linux && cgo

package mxm_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/forgetest"
	"github.com/weft-hpc/weft/mxm"
)

func TestMessageThatNamesNoRank(t *testing.T) { forgetest.FalseSource(t, mxm.Open, mxm.SendAs) }
