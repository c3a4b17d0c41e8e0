package placement_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

func dealt(size, hosts, block int) []int {
	keys := make([]int, size)
	for rank := range keys {
		keys[rank] = 7 - rank/block%hosts
	}
	return keys
}

func TestAMapAgreesWithItsKeys(t *testing.T) {
	regular := rapid.Custom(func(t *rapid.T) []int {
		return dealt(rapid.IntRange(1, 40).Draw(t, "size"), rapid.IntRange(1, 6).Draw(t, "hosts"), rapid.IntRange(1, 8).Draw(t, "block"))
	})
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.OneOf(regular, rapid.SliceOfN(rapid.IntRange(0, 5), 1, 40)).Draw(t, "keys")
		var order []int // of the keys' first appearances
		members := map[int][]int{}
		for rank, key := range keys {
			if members[key] == nil {
				order = append(order, key)
			}
			members[key] = append(members[key], rank)
		}

		m, before := placement.New(keys), 0
		require.Equal(t, len(order), m.Hosts())
		for host, key := range order {
			require.Equal(t, [2]int{before, len(members[key])}, [2]int{m.Before(host), m.Count(host)})
			before += len(members[key])
			for index, rank := range members[key] {
				require.Equal(t, [3]int{host, index, rank}, [3]int{m.Host(rank), m.Index(rank), m.Member(host, index)})
			}
			for rank := range len(keys) + 1 {
				below, _ := slices.BinarySearch(members[key], rank)
				require.Equal(t, below, m.Below(host, rank))
			}
		}
	})
}

func TestARegularMapKeepsNoTable(t *testing.T) {
	for _, block := range []int{1, 4, 128} {
		require.Zero(t, placement.New(dealt(100_003, 782, block)).TableLength(), "blocks of %d", block)
	}
	require.Positive(t, placement.New([]int{0, 1, 1, 0}).TableLength())
}
