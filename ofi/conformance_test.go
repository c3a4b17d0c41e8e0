//go:build ofi && linux && cgo

package ofi_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ofi"
)

// TestMain sends everything through libfabric, on loopback, unless the environment says otherwise.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "WEFT_SHM": "0"} {
		if _, given := os.LookupEnv(name); !given && os.Setenv(name, value) != nil {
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

// withAndWithoutShm runs f with all traffic through libfabric, and then with only one-sided access.
func withAndWithoutShm(t *testing.T, f func(t *testing.T)) {
	for _, shm := range []string{"0", "1"} {
		t.Run("shm="+shm, func(t *testing.T) {
			t.Setenv("WEFT_SHM", shm)
			f(t)
		})
	}
}

func TestConformanceInProcess(t *testing.T) {
	// The first job leaves the descriptors of Go's poller, and of the library's providers.
	require.NoError(t, fabrictest.RunLocal(t.Context(), ofi.Open, "", 1))
	withAndWithoutShm(t, func(t *testing.T) {
		before := descriptors(t)
		require.NoError(t, fabrictest.RunLocal(t.Context(), ofi.Open, "", 3))
		require.Equal(t, before, descriptors(t))
	})
}

func TestConformanceAcrossProcesses(t *testing.T) {
	for _, n := range []int{2, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			if !proctest.IsRank() {
				proctest.Run(t, n)
				return
			}
			session, err := bootstrap.Open(t.Context())
			require.NoError(t, err)
			var cases []string
			require.NoError(t, fabrictest.Run(t.Context(), ofi.Open, config(session), func(r fabrictest.Result) { cases = append(cases, r.Name) }))
			require.Subset(t, cases, []string{"PutGet", "Close"})
			require.NoError(t, session.Close(t.Context()))
		})
	}
}
