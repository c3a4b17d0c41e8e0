//go:build !(ofi && linux && cgo)

package ofi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ofi"
)

func TestOpenNamesTheTag(t *testing.T) {
	_, err := ofi.Open(t.Context(), fabric.Config{Size: 1})
	require.ErrorContains(t, err, "-tags ofi")
}
