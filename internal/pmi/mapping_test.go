package pmi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLocalSize(t *testing.T) {
	for mapping, want := range map[string][]int{
		"(vector,(0,1,3))":         {3, 3, 3},
		"(vector,(0,1,1))":         {2, 2},
		"(vector,(0,1,8))":         {2, 2},
		"(vector,(0,2,1))":         {3, 2, 3, 2, 3},
		"(vector,(0,2,2),(2,1,1))": {2, 2, 2, 2, 1},
		"(vector,(0,2,1),(0,1,1))": {2, 1, 2},
		"(vector,(0,0,1))":         {0},
		"(vector,(0,1,1)":          {0},
		"":                         {0},
	} {
		for rank := range want {
			assert.Equal(t, want[rank], LocalSize(mapping, rank, len(want)), "rank %d in %s", rank, mapping)
		}
	}
}

func FuzzLocalSize(f *testing.F) {
	f.Add("(vector,(0,3,8))", uint8(5), uint8(24))
	f.Add("(vector,(999999999,999999999,999999999),(0,1,0))", uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, mapping string, rank, size uint8) {
		n := LocalSize(mapping, int(rank), int(size))
		assert.True(t, 0 <= n && n <= int(size), n)
	})
}
