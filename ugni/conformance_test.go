//go:build ugni && linux && cgo

package ugni

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/proctest"
)

func configOf(s bootstrap.Session) fabric.Config {
	id := s.Identity()
	return fabric.Config{
		Rank: id.Rank, Size: id.Size, LocalSize: id.LocalSize, Secret: id.Secret,
		Bootstrap: s, Logger: slog.New(slog.DiscardHandler),
	}
}

func TestConformanceInOneProcess(t *testing.T) {
	sizes := []int{1, 3}
	if testing.Short() {
		sizes = []int{2}
	}
	for _, shm := range []string{"0", "1"} {
		for _, n := range sizes {
			t.Run(fmt.Sprintf("WEFT_SHM=%s/%d", shm, n), func(t *testing.T) {
				t.Setenv("WEFT_SHM", shm)
				defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
				require.NoError(t, fabrictest.RunLocal(t.Context(), Open, "", n))
			})
		}
	}
}

func TestConformanceAcrossProcesses(t *testing.T) {
	for name, sharing := range map[string]int{"apart": 0, "mixed": 2} {
		t.Run(name, func(t *testing.T) {
			if !proctest.IsRank() {
				proctest.Run(t, 3)
				return
			}
			session, err := bootstrap.Open(t.Context())
			require.NoError(t, err)
			// A rank with shared memory off stands for one that is alone on its node.
			t.Setenv("WEFT_SHM", fmt.Sprint(session.Identity().Rank < sharing))
			require.NoError(t, fabrictest.Run(t.Context(), Open, configOf(session), nil))
			require.NoError(t, session.Close(t.Context()))
		})
	}
}

// The frames of the largest jobs, with no registration to spare for any buffer.
func TestConformanceWhenFrugal(t *testing.T) {
	open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := openTuned(ctx, cfg, loadSettings(t, false), tuning{frame: frameFor(fabric.MaxRanks), keepalivePeriod: keepalivePeriod, connectTimeout: time.Minute})
		if err == nil {
			f.(*rank).nic.registry.share = 0
		}
		return f, err
	}
	require.NoError(t, fabrictest.RunLocal(t.Context(), open, "", 1))
}
