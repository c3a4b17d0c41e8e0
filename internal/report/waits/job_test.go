package waits

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestALargeJobIsFolded(t *testing.T) {
	ranks := make([]Rank, 100)
	for i := range ranks {
		ranks[i] = Rank{
			Waits:  []Wait{{What: "barrier on world", Peers: []int{(i + 1) % 100}, Collective: Collective{"world", 3}, Age: time.Minute}},
			Called: map[string]uint64{"world": 3},
		}
	}
	ranks[97] = Rank{
		Waits:     []Wait{{What: "recv on world from rank 5, tag 7", Peers: []int{5}, Age: 1234 * time.Millisecond, Site: "a.go:1"}},
		Unmatched: List{Items: []string{"x", "y"}, More: 3},
		Called:    map[string]uint64{"world": 2},
	}
	ranks[99] = Rank{Otherwise: "has exited"}
	assert.Equal(t, `each of rank 0 to rank 96 has waited 1m0s in barrier on world; not called yet by rank 97
rank 97 has waited 1.2s in recv on world from rank 5, tag 7, at a.go:1
    unmatched: x; y; and 3 more
rank 98 has waited 1m0s in barrier on world; not called yet by rank 97
rank 99 has exited
cycle: rank 97 -> rank 5 -> rank 97`, Describe(ranks))
}

func TestALongCycleIsShortened(t *testing.T) {
	ring := make([]int, 1000)
	for i := range ring {
		ring[i] = i
	}
	assert.Equal(t, "rank 0 -> rank 1 -> rank 2 -> rank 3 -> rank 4 -> rank 5 -> rank 6 -> rank 7 -> 991 more -> rank 999 -> rank 0",
		describeCycle(ring))
}

func TestCyclesAreRealDisjointAndComplete(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "ranks")
		j := job{ranks: make([]Rank, n)}
		for i := range j.ranks {
			j.ranks[i].Waits = []Wait{{Peers: rapid.SliceOfN(rapid.IntRange(-1, n), 0, 3).Draw(t, "peers")}}
		}
		gone := make([]bool, n)
		for _, cycle := range j.cycles() {
			for i, rank := range cycle {
				require.False(t, gone[rank])
				gone[rank] = true
				require.Contains(t, j.needs(rank), cycle[(i+1)%len(cycle)])
			}
		}
		// With no cycle left, ranks that need nobody can be peeled off to the last.
		for range n {
			for rank := range n {
				gone[rank] = gone[rank] || !slices.ContainsFunc(j.needs(rank), func(p int) bool { return !gone[p] })
			}
		}
		require.NotContains(t, gone, false)
	})
}
