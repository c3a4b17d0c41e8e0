package node

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/shm"
)

var _ fabric.Mapper = (*Node)(nil)

// Share implements [fabric.Mapper].
func (n *Node) Share(size int) (fabric.Shared, error) {
	if n.shm == nil {
		return nil, errors.ErrUnsupported
	}
	return shm.Share(size, n.cfg.LocalSize)
}

// Map implements [fabric.Mapper].
func (n *Node) Map(ctx context.Context, key []byte) (fabric.Mapping, error) {
	if n.shm == nil {
		return nil, errors.ErrUnsupported
	}
	return shm.Map(ctx, key)
}
