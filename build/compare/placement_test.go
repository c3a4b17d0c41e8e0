package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParsePlacements(t *testing.T) {
	got, err := parsePlacements("4x4,3x6")
	require.NoError(t, err)
	assert.Equal(t, []placement{{4, 4}, {3, 6}}, got)
	for _, bad := range []string{"", "4", "4x", "4x4,", "4x4x4", "1x4", "4x1", "255x2", "4x4,4x4"} {
		_, err := parsePlacements(bad)
		assert.Error(t, err, bad)
	}
}

func TestLinkBytes(t *testing.T) {
	got := map[string]int{}
	for _, r := range acrossHosts([]placement{{4, 6}}) {
		if r.bytes == large {
			got[r.String()] = r.linkBytes()
		}
	}
	const block = 174760 // 4 MiB among 24 ranks, in whole elements
	assert.Equal(t, map[string]int{
		"4x6 bcast, 4 MiB":                  4 * mib,
		"4x6 reduce, 4 MiB":                 4 * mib,
		"4x6 reduce of int64, 4 MiB":        4 * mib,
		"4x6 allreduce, 4 MiB":              6 * mib,
		"4x6 allreduce of int64, 4 MiB":     6 * mib,
		"4x6 reducescatter, 4 MiB":          18 * block,
		"4x6 reducescatter of int64, 4 MiB": 18 * block,
		"4x6 gather, 4 MiB":                 18 * block,
		"4x6 scatter, 4 MiB":                18 * block,
		"4x6 allgather, 4 MiB":              18 * block,
		"4x6 alltoall, 4 MiB":               6 * 18 * block,
	}, got)
}
