package fallback

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback/internal/loopback"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/host"
)

// Share implements [fabric.Mapper].
func (r *rank) Share(n int) (fabric.Shared, error) {
	switch {
	case r.cfg.Name == "loopback":
		var shared fabric.Shared
		err := host.Allocate(n, func() { shared = loopback.Share(n) })
		return shared, err
	case r.shm != nil:
		return shm.Share(n, r.cfg.LocalSize)
	}
	return nil, errors.ErrUnsupported
}

// Map implements [fabric.Mapper].
func (r *rank) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	switch {
	case r.cfg.Name == "loopback":
		return loopback.Map(key)
	case r.shm != nil:
		return shm.Map(ctx, key)
	}
	return nil, errors.ErrUnsupported
}
