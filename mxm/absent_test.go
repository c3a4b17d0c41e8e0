//go:build !(mxm && linux && cgo)

package mxm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/mxm"
)

func TestOpenNamesTheTag(t *testing.T) {
	_, err := mxm.Open(t.Context(), fabric.Config{})
	require.ErrorContains(t, err, "-tags mxm")
}
