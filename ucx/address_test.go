//go:build ucx && linux && cgo

package ucx_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/fields"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
)

// With -v this gives the sizes that are in the manual.
func TestOtherHostsAreNotSentSharedMemoryAddresses(t *testing.T) {
	if !proctest.IsRank() {
		proctest.Run(t, 2, onHosts(t, 2, 2)...)
		return
	}
	hosttest.Enter(t)
	session, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	f, err := ucx.Open(t.Context(), config(session))
	require.NoError(t, err)

	published, err := session.Get(t.Context(), 0, "ucx")
	require.NoError(t, err)
	parts, err := fields.Split(published, 4)
	require.NoError(t, err)
	whole, network, liveness := parts[0], parts[1], parts[3]
	t.Logf("%d bytes, of which %d are UCX's and %d for liveness", len(published), len(network), len(liveness))
	require.Empty(t, whole)
	require.NotEmpty(t, network)

	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, session.Close(t.Context()))
}
