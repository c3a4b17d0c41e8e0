//go:build ucx && linux && cgo

package ucx

// Windows within a host use Weft's shared memory. UCX's would cost a mapping for each peer, a call
// into C for each access, and an atomic for each element of an accumulate.

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/shm"
)

var _ fabric.Mapper = (*rank)(nil)

// Share implements [fabric.Mapper].
func (r *rank) Share(n int) (fabric.Shared, error) { return shm.Share(n, r.Config.LocalSize) }

// Map implements [fabric.Mapper].
func (*rank) Map(ctx context.Context, key []byte) (fabric.Mapping, error) { return shm.Map(ctx, key) }
