//go:build mxm && linux && cgo

package mxm_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/mxm"
)

func TestConformanceInOneProcess(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, n := range []int{1, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			require.NoError(t, fabrictest.RunLocal(t.Context(), mxm.Open, "", n))
		})
	}
}

// Without shm, ranks of one host treat each other as those of two do.
func TestConformanceOverTheNetwork(t *testing.T) {
	t.Setenv("MXM_TLS", "self,ud")
	require.NoError(t, fabrictest.RunLocal(t.Context(), mxm.Open, "", 2))
}

func TestConformanceAcrossProcesses(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Run(t, 3)
		return
	}
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	require.NoError(t, fabrictest.Run(t.Context(), mxm.Open, configOf(s), nil))
	require.NoError(t, s.Close(t.Context()))
}
