package rankmap_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric/comm/internal/rankmap"
)

func spaced(size, offset, stride int) []int {
	ranks := make([]int, size)
	for i := range ranks {
		ranks[i] = offset + i*stride
	}
	return ranks
}

func TestAgreesWithList(t *testing.T) {
	regular := rapid.Custom(func(t *rapid.T) []int {
		ranks := spaced(rapid.IntRange(1, 8).Draw(t, "size"), rapid.IntRange(0, 9).Draw(t, "offset"), rapid.IntRange(1, 5).Draw(t, "stride"))
		if rapid.Bool().Draw(t, "descending") {
			slices.Reverse(ranks)
		}
		return ranks
	})
	lists := rapid.OneOf(regular, rapid.SliceOfNDistinct(rapid.IntRange(0, 50), 1, 20, rapid.ID))
	rapid.Check(t, func(t *rapid.T) {
		ranks := lists.Draw(t, "ranks")
		m := rankmap.New(ranks)
		require.Equal(t, len(ranks), m.Size())
		for i, r := range ranks {
			require.Equal(t, r, m.JobRank(i))
		}
		for _, r := range append(spaced(60, -5, 1), math.MinInt, math.MaxInt, 1<<32+ranks[0]) {
			want := slices.Index(ranks, r)
			got, ok := m.RankOf(r)
			require.Equal(t, want >= 0, ok, r)
			require.Equal(t, max(want, 0), got, r)
		}
	})
}

func TestRegularMapsTakeNoMemory(t *testing.T) {
	var m rankmap.Map
	for _, ranks := range [][]int{spaced(1e6, 0, 1), spaced(1e3, 7, 1e3), spaced(1e3, 5000, -3)} {
		require.Zero(t, testing.AllocsPerRun(1, func() { m = rankmap.New(ranks) }))
		require.Equal(t, ranks[len(ranks)-1], m.JobRank(len(ranks)-1))
	}
	require.Zero(t, testing.AllocsPerRun(1, func() { m = rankmap.Identity(1e6) }))
	require.Equal(t, 999_999, m.JobRank(999_999))
}

// BenchmarkTranslate turns a rank into a job rank and back. It visits 16 members
// spread over the team, as a rank does its neighbours, or all in turn, which in
// a large irregular team measures the cache.
func BenchmarkTranslate(b *testing.B) {
	for _, shape := range []string{"contiguous", "strided", "irregular"} {
		for _, c := range []struct{ size, visited int }{{16, 16}, {1 << 20, 16}, {1 << 20, 1 << 20}} {
			ranks := spaced(c.size, 5, 1)
			switch shape {
			case "strided":
				ranks = spaced(c.size, 5, 3)
			case "irregular":
				ranks = rand.New(rand.NewPCG(1, 2)).Perm(c.size)
			}
			m, step := rankmap.New(ranks), c.size/c.visited
			b.Run(fmt.Sprintf("%s/size=%d/visited=%d", shape, c.size, c.visited), func(b *testing.B) {
				for rank := 0; b.Loop(); rank = (rank + step) & (c.size - 1) {
					if back, _ := m.RankOf(m.JobRank(rank)); back != rank {
						b.Fatalf("rank %d came back as %d", rank, back)
					}
				}
			})
		}
	}
}
