//go:build !linux

package shm

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// Supported reports whether New can succeed on this system.
const Supported = false

// A Link cannot be made on this system.
type Link struct {
	link.Link
	link.Carrier
}

var errUnsupported = fmt.Errorf("shared memory on %s: %w", runtime.GOOS, errors.ErrUnsupported)

// New fails.
func New(link.Host, Config) (*Link, error) { return nil, errUnsupported }

// Share fails.
func Share(_, _ int) (fabric.Shared, error) { return nil, errUnsupported }

// Map fails.
func Map(context.Context, []byte) (fabric.Mapping, error) { return nil, errUnsupported }
