package fallback

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/loopback"
	"github.com/weft-hpc/weft/internal/host"
)

// Share implements [fabric.Mapper].
func (r *rank) Share(n int) (fabric.Shared, error) {
	if r.node != nil {
		return r.node.Share(n)
	}
	var shared fabric.Shared
	err := host.Allocate(n, func() { shared = loopback.Share(n) })
	return shared, err
}

// Map implements [fabric.Mapper].
func (r *rank) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	if r.node != nil {
		return r.node.Map(ctx, key)
	}
	return loopback.Map(key)
}
