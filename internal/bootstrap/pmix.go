//go:build pmix && linux && cgo

package bootstrap

import (
	"context"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/internal/bootstrap/pmix"
)

func init() {
	openPMIx = func(ctx context.Context) (Session, error) {
		s, err := joinPMIx(ctx)
		if err != nil {
			return nil, fmt.Errorf("joining the job through PMIx: %w", err)
		}
		return s, nil
	}
}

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
	if err := checkPlace(client.Rank, client.Size); err != nil {
		return nil, err
	}
	if client.Rank == 0 {
		if err := client.Put(ctx, secretKey, newSecret()); err != nil {
			return nil, err
		}
	}
	if err := client.Barrier(ctx); err != nil {
		return nil, err
	}
	secret, err := client.Get(ctx, 0, secretKey)
	if err != nil {
		return nil, fmt.Errorf("getting the job's secret from rank 0: %w", err)
	}
	if len(secret) != secretSize {
		return nil, fmt.Errorf("the job's secret has %d bytes, not %d", len(secret), secretSize)
	}
	id := Identity{Launcher: "pmix", Rank: client.Rank, Size: client.Size, LocalSize: client.LocalSize, Secret: secret}
	return &storeSession{store: client, id: id}, nil
}
