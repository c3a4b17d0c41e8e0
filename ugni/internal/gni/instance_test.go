//go:build ugni && linux && cgo

package gni

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInstanceIDsAreUniqueOnANode(t *testing.T) {
	ids := map[uint32]bool{}
	for range maxDomains {
		id, err := newInstance()
		require.NoError(t, err)
		defer freeInstance(id)
		require.EqualValues(t, os.Getpid(), id&^instanceMark>>8)
		require.EqualValues(t, 1, id>>30, "the top bits of Open MPI's ids are 00, and of UCX's 1x")
		ids[id] = true
	}
	require.Len(t, ids, maxDomains)
	_, err := newInstance()
	require.ErrorContains(t, err, "256 ranks")
}
