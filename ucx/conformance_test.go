//go:build ucx && linux && cgo

package ucx_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/ucx"
)

func TestConformanceInOneProcess(t *testing.T) {
	for _, n := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			require.NoError(t, fabrictest.RunLocal(t.Context(), ucx.Open, "", n))
		})
	}
}
