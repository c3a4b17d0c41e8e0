//go:build !linux

package stress

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Only on Linux does a fabric use anything that could outlive its process.

func footprint(require.TestingT) string { return "" }
func requireGone(*testing.T, []string)  {}
