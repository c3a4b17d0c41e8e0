package algorithm_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// A rootedCall returns what a member gets from a collective, and what it should have.
type rootedCall func(tm team, m *algorithm.Member, n, root int) (got, want []byte)

func blocksOfAll(size, n int) (all []byte) {
	for rank := range size {
		all = append(all, input(rank, n)...)
	}
	return all
}

var rootedCalls = []rootedCall{
	func(tm team, m *algorithm.Member, n, root int) (_, _ []byte) {
		buf, _ := buffers(input(root, n), m.Rank == root)
		tm.call(m, func() { m.Bcast(buf, root) })
		return buf, input(root, n)
	},
	func(tm team, m *algorithm.Member, n, root int) (_, _ []byte) {
		dst, src := buffers(input(m.Rank, n), n%16 == 0)
		tm.call(m, func() { m.Reduce(dst, src, root) })
		if m.Rank != root {
			return src, input(m.Rank, n)
		}
		return dst, onTree(m.Size, n)
	},
	func(tm team, m *algorithm.Member, n, root int) (_, _ []byte) {
		dst := junk(n * m.Size)
		src := dst[:copy(dst, input(m.Rank, n))]
		tm.call(m, func() { m.Gather(dst, src, algorithm.EqualBlocks(n), root) })
		if m.Rank != root {
			return nil, nil
		}
		return dst, blocksOfAll(m.Size, n)
	},
	func(tm team, m *algorithm.Member, n, root int) (_, _ []byte) {
		src := junk(n * m.Size)
		if m.Rank == root {
			src = blocksOfAll(m.Size, n)
		}
		tm.call(m, func() { m.Scatter(src[:n], src, algorithm.EqualBlocks(n), root) })
		return src[:n], input(m.Rank, n)
	},
}

// A call is repeated often enough for its producers to fill their rings.
func TestRootedCollectivesInRings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 17).Draw(t, "size")
		tm := team{
			size: size, limit: ampleScratch, elem: 8, combine: fingerprint,
			hosts: placement.OneHost(size), shares: everyHost, scheduled: rapid.Uint8().Draw(t, "scheduled"),
			kernels: rapid.Uint8().Draw(t, "kernels"), traits: algorithm.HostTraits{Overwrites: rapid.Bool().Draw(t, "overwrites")},
		}
		type run struct{ Call, Length, Root, Times int }
		runs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) run {
			return run{
				rapid.IntRange(0, len(rootedCalls)-1).Draw(t, "call"),
				rapid.SampledFrom([]int{0, 8, 64, 1144, 1152, 4096, 4104, 8192, 12296, 16384, 16392}).Draw(t, "length"),
				rapid.IntRange(0, size-1).Draw(t, "root"),
				rapid.SampledFrom([]int{1, 2, 20}).Draw(t, "times"),
			}
		}), 1, 5).Draw(t, "runs")
		tm.run(t, "rooted calls", func(m *algorithm.Member) (got, want []byte) {
			for _, r := range runs {
				for i := 0; i < r.Times && bytes.Equal(got, want); i++ {
					got, want = rootedCalls[r.Call](tm, m, r.Length, r.Root)
				}
			}
			return got, want
		})
	})
}

// Two members take turns in any order. The consumer must find each hand-off where the producer has left it.
func TestAProducerDivertsWhatItsRingHasNoRoomFor(t *testing.T) {
	const slots, tag = 16, 7
	rapid.Check(t, func(t *rapid.T) {
		m := algorithm.Member{Size: 2, ScratchLimit: ampleScratch}
		m.Place(placement.OneHost(2))
		memory := make([]byte, m.RingsSize())
		producer, consumer := algorithm.NewRings(memory, 0, 2), algorithm.NewRings(memory, 1, 2)
		var inSlot []bool
		consumed := 0
		for turn, count := range rapid.SliceOfN(rapid.IntRange(1, 40), 2, 10).Draw(t, "turns") {
			for range count {
				if n := len(inSlot); turn%2 == 0 {
					hasRoom := true
					for earlier := n - slots; earlier >= consumed; earlier -= slots {
						hasRoom = hasRoom && !inSlot[earlier]
					}
					require.Equal(t, hasRoom, producer.Produce(1, uint64(n), tag, input(n, 100)))
					inSlot = append(inSlot, hasRoom)
					continue
				}
				producer.SetResumed(consumed%2 == 0)
				require.Equal(t, consumed < len(inSlot), consumer.ReachesSoon(0, uint64(consumed)))
				got := junk(100)
				consumer.BeginConsuming(0, uint64(consumed), tag, got)
				_, delivery := consumer.Next()
				require.Equal(t, delivery == algorithm.InSlot, consumer.Spin(got))
				switch {
				case consumed == len(inSlot):
					require.Equal(t, algorithm.Pending, delivery)
					require.Equal(t, []int{0}, slices.Collect(consumer.Awaited))
					continue
				case inSlot[consumed]:
					require.Equal(t, algorithm.InSlot, delivery)
					require.Equal(t, input(consumed, 100), got)
				default:
					require.Equal(t, algorithm.Diverted, delivery)
					consumer.Take(nil)
				}
				consumed++
			}
		}
	})
}

// Long data fills a producer's pages before its slots.
func TestAProducerNeverOverwritesPagesThatAreStillToBeRead(t *testing.T) {
	const tag, longest, pages = 7, 16 << 10, 64 << 10
	rapid.Check(t, func(t *rapid.T) {
		m := algorithm.Member{Size: 2, ScratchLimit: ampleScratch}
		m.Place(placement.OneHost(2))
		memory := make([]byte, m.RingsSize())
		producer, consumer := algorithm.NewRings(memory, 0, 2), algorithm.NewRings(memory, 1, 2)
		seq := 0
		for _, lengths := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(1, longest/8), 1, 16), 1, 8).Draw(t, "bursts of words") {
			inSlot := make([]bool, len(lengths))
			for i, words := range lengths {
				inSlot[i] = producer.Produce(1, uint64(seq+i), tag, input(seq+i, 8*words))
				require.True(t, inSlot[i] || i >= pages/longest-1, "a hand-off was diverted with room to spare")
			}
			for i, words := range lengths {
				got := junk(8 * words)
				consumer.BeginConsuming(0, uint64(seq), tag, got)
				_, delivery := consumer.Next()
				if inSlot[i] {
					require.Equal(t, algorithm.InSlot, delivery)
					consumer.Take(got)
					require.Equal(t, input(seq, 8*words), got)
				} else {
					require.Equal(t, algorithm.Diverted, delivery)
					consumer.Take(nil)
				}
				seq++
			}
		}
	})
}

func TestLengthsThatDifferAreFoundThoughTheTagsCollide(t *testing.T) {
	m := algorithm.Member{Size: 2, ScratchLimit: ampleScratch}
	m.Place(placement.OneHost(2))
	memory := make([]byte, m.RingsSize())
	producer, consumer := algorithm.NewRings(memory, 0, 2), algorithm.NewRings(memory, 1, 2)
	producer.Produce(1, 0, 7, input(0, 2000))
	buf := junk(2008)
	consumer.BeginConsuming(0, 0, 7, buf)
	require.False(t, consumer.Spin(buf))
	_, delivery := consumer.Next()
	require.Equal(t, algorithm.Mismatched, delivery)
}
