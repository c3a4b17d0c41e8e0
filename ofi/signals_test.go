//go:build ofi && linux && cgo

package ofi_test

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

var nowhere *int

// Debian's libfabric takes signals as it loads, and some providers do as they open.
func TestSignals(t *testing.T) {
	if !proctest.IsRank() {
		r := proctest.Try(t, 1, proctest.Options{})
		assert.NotContains(t, r.Stdout, "Error", r)
		assert.Contains(t, r.Stdout, "notified", r)
		assert.Equal(t, 128+int(syscall.SIGTERM), r.Status, r)
		return
	}
	_, err := comm.Init(t.Context(), comm.WithFabric("ofi"))
	require.NoError(t, err)
	require.Panics(t, func() { *nowhere = 1 })

	notified := make(chan os.Signal, 1)
	signal.Notify(notified, syscall.SIGTERM)
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	t.Log("notified of", <-notified)

	signal.Stop(notified)
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	select {}
}
