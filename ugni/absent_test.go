//go:build !(ugni && linux && cgo)

package ugni_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ugni"
)

func TestOpenNamesTheTag(t *testing.T) {
	_, err := ugni.Open(t.Context(), fabric.Config{Size: 1})
	require.ErrorContains(t, err, "-tags ugni")
}
