//go:build ucx && linux && cgo

package ucx_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
)

// TestMain keeps UCX off the network, unless the environment says otherwise.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"UCX_TLS": "self,sm", "UCX_NET_DEVICES": "lo"} {
		if os.Getenv(name) == "" && os.Setenv(name, value) != nil {
			os.Exit(1)
		}
	}
	goleak.VerifyTestMain(m)
}

func config(s bootstrap.Session) fabric.Config {
	id := s.Identity()
	return fabric.Config{
		Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize, Secret: id.Secret, Bootstrap: s,
		Wake: func() {}, Failed: func(*fabric.PeerError) {}, Logger: slog.Default(),
	}
}

func descriptors(t *testing.T) int {
	fds, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	return len(fds)
}

func TestConformanceInProcess(t *testing.T) {
	// The first job leaves the descriptors of Go's poller.
	require.NoError(t, fabrictest.RunLocal(t.Context(), ucx.Open, "", 1))
	before := descriptors(t)
	// Seven is the smallest job in which some ranks are not neighbours.
	require.NoError(t, fabrictest.RunLocal(t.Context(), ucx.Open, "", 7))
	require.Equal(t, before, descriptors(t))
}

// emulated reports whether UCX would emulate one-sided access, which is then not offered.
func emulated() bool { return os.Getenv("UCX_TLS") == "self,tcp" }

func conform(t *testing.T, n int) {
	if !proctest.IsRank() {
		result := proctest.Try(t, n, proctest.Options{})
		require.Zero(t, result.Status, "%v", result)
		require.NotContains(t, result.Stdout+result.Stderr, "UCX", "the library complained")
		return
	}
	session, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	var cases []string
	require.NoError(t, fabrictest.Run(t.Context(), ucx.Open, config(session), func(r fabrictest.Result) { cases = append(cases, r.Name) }))
	require.Contains(t, cases, "Close")
	require.Equal(t, !emulated(), slices.Contains(cases, "PutGet"))
	require.NoError(t, session.Close(t.Context()))
}

func TestConformanceAcrossProcesses(t *testing.T) {
	for _, n := range []int{2, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) { conform(t, n) })
	}
}

func TestConformanceWithoutErrorHandling(t *testing.T) {
	ucx.DisableErrorHandling(t)
	conform(t, 2)
}

// Nothing may depend on a small send's being eager.
func TestConformanceWithOnlyRendezvous(t *testing.T) {
	t.Setenv("UCX_RNDV_THRESH", "1")
	conform(t, 2)
}
