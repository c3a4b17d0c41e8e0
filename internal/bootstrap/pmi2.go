//go:build (ugni || pmi2) && linux && cgo

package bootstrap

import (
	"context"

	"github.com/weft-hpc/weft/internal/bootstrap/pmi2"
)

func init() {
	openLibrary = func(ctx context.Context) (Session, error) {
		client, err := pmi2.Open(ctx)
		if err != nil {
			return nil, err
		}
		return joinPMI(ctx, client, Identity{Launcher: "pmi2", Rank: client.Rank, Size: client.Size})
	}
}
