package pmi

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLocalSize(t *testing.T) {
	for mapping, want := range map[string][]int{
		"(vector,(0,1,3))":           {3, 3, 3},
		"(vector,(0,1,1))":           {2, 2},
		"(vector,(0,1,8))":           {2, 2},
		"(vector,(0,2,1))":           {3, 2, 3, 2, 3},
		"(vector,(0,2,2),(2,1,1))":   {2, 2, 2, 2, 1},
		"(vector,(0,2,1),(0,1,1))":   {2, 1, 2},
		"(vector,(0,0,1))":           {0},
		"(vector,(0,1,1)":            {0},
		"(vector,(0,1,1),(1,1))":     {0},
		"(vector,(0,1,1,1))":         {0},
		"(vector,(-1,1,1))":          {0},
		"(vector,(0,1,99999999999))": {0},
		"":                           {0},
	} {
		for rank := range want {
			assert.Equal(t, want[rank], LocalSize(mapping, rank, len(want)), "rank %d in %s", rank, mapping)
		}
	}
}

func TestLocalSizeAgreesWithPlacingEachRank(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		mapping := "(vector"
		var pass []int // the host of each rank that the blocks place
		for range 1 + random.IntN(4) {
			first, hosts, each := random.IntN(4), 1+random.IntN(3), 1+random.IntN(3)
			mapping += fmt.Sprintf(",(%d,%d,%d)", first, hosts, each)
			for i := range hosts * each {
				pass = append(pass, first+i/each)
			}
		}
		mapping += ")"
		size := 1 + random.IntN(3*len(pass))
		onHost := map[int]int{}
		for rank := range size {
			onHost[pass[rank%len(pass)]]++
		}
		for rank := range size {
			require.Equal(t, onHost[pass[rank%len(pass)]], LocalSize(mapping, rank, size), "rank %d of %d in %s", rank, size, mapping)
		}
	}
}

func FuzzLocalSize(f *testing.F) {
	f.Add("(vector,(0,3,8))", uint8(5), uint8(24))
	f.Add("(vector,(999999999,999999999,999999999),(0,1,0))", uint8(0), uint8(1))
	f.Add("(vector"+strings.Repeat(",(0,2147483647,2147483647)", 4)+")", uint8(1), uint8(2))
	f.Fuzz(func(t *testing.T, mapping string, rank, size uint8) {
		n := LocalSize(mapping, int(rank), int(size))
		assert.True(t, 0 <= n && n <= int(size), n)
	})
}
