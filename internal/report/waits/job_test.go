package waits

import (
	"fmt"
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
	assert.Equal(t, `
  each of rank 0 to rank 96 and rank 98 has waited 1m0s in barrier on world; not called yet by rank 97
  rank 97 has waited 1.2s in recv on world from rank 5, tag 7, at a.go:1
      unmatched: x; y; and 3 more
  rank 99 has exited
  cycle: rank 97 -> rank 5 -> rank 97`, Describe(ranks))
}

// No two lines are equal, since each rank waits for the next.
func TestRanksThatDifferInNumbersAreFolded(t *testing.T) {
	ranks := make([]Rank, 1000)
	waitFor := func(rank, peer int, site string) {
		ranks[rank].Waits = []Wait{{
			What: fmt.Sprintf("recv on world from rank %d, tag 0", peer), Peers: []int{peer}, Age: time.Minute, Site: site, Stack: "main.f at " + site,
		}}
	}
	for i := range ranks {
		ranks[i].Process = Process{fmt.Sprint("node", i/100), 5000 + i}
		waitFor(i, i+1, "a.go:1")
	}
	waitFor(501, 500, "a.go:1")
	waitFor(700, 701, "b.go:2")
	ranks[999], ranks[0].Previous = Rank{Otherwise: "does not answer"}, ranks[999].Process
	assert.Equal(t, `
  rank 0 has waited 1m0s in recv on world from rank 1, tag 0, at a.go:1
      stack: main.f at a.go:1
      process: pid 5000 on node0
  rank 1 has waited 1m0s in recv on world from rank 2, tag 0, at a.go:1
      stack: main.f at a.go:1
      process: pid 5001 on node0
  each of rank 2 to rank 498, rank 502 to rank 699 and rank 701 to rank 998 is much like rank 0
      process: rank 2 is pid 5002 on node0, one of 10 hosts
  rank 499 has waited 1m0s in recv on world from rank 500, tag 0, at a.go:1
      stack: main.f at a.go:1
      process: pid 5499 on node4
  rank 500 has waited 1m0s in recv on world from rank 501, tag 0, at a.go:1
      stack: main.f at a.go:1
      process: pid 5500 on node5
  rank 501 has waited 1m0s in recv on world from rank 500, tag 0, at a.go:1
      stack: main.f at a.go:1
      process: pid 5501 on node5
  rank 700 has waited 1m0s in recv on world from rank 701, tag 0, at b.go:2
      stack: main.f at b.go:2
      process: pid 5700 on node7
  rank 999 does not answer
      process: pid 5999 on node9
  cycle: rank 500 -> rank 501 -> rank 500`, Describe(ranks))
}

func TestEveryRankIsInOneEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := job{ranks: make([]Rank, rapid.IntRange(1, 200).Draw(t, "ranks"))}
		for i := range j.ranks {
			what := fmt.Sprint("recv ", rapid.IntRange(0, 20).Draw(t, "peer"))
			j.ranks[i].Waits = []Wait{{What: what, Site: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "site")}}
		}
		var listed []int
		entries := j.entries(nil)
		for _, e := range entries {
			listed = append(listed, e.ranks...)
		}
		require.ElementsMatch(t, j.allRanks(), listed)
		require.LessOrEqual(t, len(entries), 2*2*examples*foldFrom)
	})
}

func TestAPostNeedsOnlyARankWhoseHandlersAreStuck(t *testing.T) {
	poster, receive := Rank{Waits: []Wait{{Peers: []int{1}, ForHandlers: true}}}, []Wait{{Peers: []int{0}}}
	assert.NotContains(t, Describe([]Rank{poster, {Waits: receive}}), "cycle")
	assert.Contains(t, Describe([]Rank{poster, {Waits: receive, LacksHandler: true}}), "cycle")
	assert.Contains(t, Describe([]Rank{poster, {Waits: []Wait{{Peers: []int{0}, InHandler: true}}}}), "cycle")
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
