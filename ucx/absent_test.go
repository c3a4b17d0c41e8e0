//go:build !(ucx && linux && cgo)

package ucx_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ucx"
)

func TestOpenNamesTheTag(t *testing.T) {
	_, err := ucx.Open(t.Context(), fabric.Config{})
	require.ErrorContains(t, err, "-tags ucx")
}
