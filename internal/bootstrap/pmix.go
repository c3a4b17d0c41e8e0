//go:build pmix && linux && cgo

package bootstrap

import (
	"context"
	"os"

	"github.com/weft-hpc/weft/internal/bootstrap/pmix"
)

func init() { openPMIx = joinPMIx }

// joinPMIx leaves the library connected if it fails, so that the launcher takes
// this rank's exit for the failure that it is.
func joinPMIx(ctx context.Context) (Session, error) {
	client, err := pmix.Open(ctx)
	if err != nil {
		return nil, err
	}
	// A child of this process would otherwise join as the same rank.
	if err := os.Unsetenv(pmixVariable); err != nil {
		return nil, err
	}
	id := Identity{Launcher: "pmix", Rank: client.Rank, Size: client.Size, LocalSize: client.LocalSize}
	s, err := join(ctx, client, id)
	if err != nil {
		return nil, err
	}
	return s, nil
}
