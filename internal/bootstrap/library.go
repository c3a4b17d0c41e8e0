//go:build ugni && linux && cgo

package bootstrap

import (
	"context"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi2"
)

func init() {
	openLibrary = func(ctx context.Context) (*pmiSession, error) {
		client, err := pmi2.Open(ctx)
		if err != nil {
			return nil, err
		}
		if err := checkPlace(client.Rank, client.Size); err != nil {
			client.Close()
			return nil, err
		}
		return join(ctx, client, Identity{Launcher: "pmi2", Rank: client.Rank, Size: client.Size})
	}
}
