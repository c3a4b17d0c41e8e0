//go:build ofi && pmi2 && linux && cgo

package bootstrap_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/ofi"
)

// This is how a job starts under PALS, with Slurm's library in the place of Cray's.
func TestLibraryStartsOFI(t *testing.T) {
	if !isTask() {
		out, err := srun(t, 2)
		require.NoError(t, err, out)
		return
	}
	s, err := bootstrap.OpenLibrary(t.Context())
	require.NoError(t, err)
	id := s.Identity()
	cfg := fabric.Config{Rank: id.Rank, Size: id.Size, Secret: id.Secret, Bootstrap: s, Logger: slog.Default()}
	require.NoError(t, fabrictest.Run(t.Context(), ofi.Open, cfg, nil))
	require.NoError(t, s.Close(t.Context()))
}
