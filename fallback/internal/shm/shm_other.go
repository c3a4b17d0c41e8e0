//go:build !linux

package shm

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/weft-hpc/weft/fallback/internal/mesh"
	"github.com/weft-hpc/weft/internal/link"
)

// Supported reports whether New can succeed on this system.
const Supported = false

// A Link cannot be made on this system.
type Link struct {
	link.Link
	mesh.Carrier
}

// New fails.
func New(link.Host, int, bool) (*Link, error) {
	return nil, fmt.Errorf("shared memory on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}
