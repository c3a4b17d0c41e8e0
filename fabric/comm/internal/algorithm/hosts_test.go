package algorithm_test

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// dealt returns the placement of ranks that are dealt round the hosts in blocks.
func dealt(size, hosts, block int) *placement.Map {
	keys := make([]int, size)
	for rank := range keys {
		keys[rank] = rank / block % hosts
	}
	return placement.New(keys)
}

// anyPlacement draws regular placements, uneven blocks, shuffled ranks, and now and then a host
// that is large enough for rounds in levels.
var anyPlacement = rapid.Custom(func(t *rapid.T) *placement.Map {
	counts := rapid.SliceOfN(rapid.IntRange(1, 7), 1, 6).Draw(t, "members")
	var keys []int
	for host, count := range counts {
		keys = append(keys, slices.Repeat([]int{host}, count)...)
	}
	switch rapid.IntRange(0, 12).Draw(t, "kind") {
	case 0, 1, 2:
		return dealt(len(counts)*counts[0], len(counts), counts[0])
	case 3, 4:
		return dealt(len(keys), len(counts), rapid.IntRange(1, 3).Draw(t, "block"))
	case 5, 6, 7:
		keys = rapid.Permutation(keys).Draw(t, "keys")
	case 8:
		keys = slices.Insert(keys, rapid.IntRange(0, len(keys)).Draw(t, "at"), make([]int, rapid.IntRange(60, 90).Draw(t, "more"))...)
	}
	return placement.New(keys)
})

// drawTeam returns a placed team, a root, and the length of a block that is whole elements.
func drawTeam(t *rapid.T) (tm team, root, block int) {
	hosts := anyPlacement.Draw(t, "placement")
	unshared := rapid.SampledFrom([]uint{0, 0, 0b10, 0b1101, 0xff}).Draw(t, "hosts with no segment")
	tm = team{
		size: hosts.Size(), hosts: hosts, shares: func(host int) bool { return unshared>>host&1 == 0 },
		limit: rapid.SampledFrom([]int{16 << 10, 100 << 10, ampleScratch}).Draw(t, "limit"),
		elem:  rapid.SampledFrom([]int{8, 24}).Draw(t, "elem"), combine: fingerprint,
		scheduled: rapid.SampledFrom([]uint8{0, 0b01101001, 0xff}).Draw(t, "ranks that run schedules"),
		kernels:   rapid.SampledFrom([]uint8{0, 0b01011010, 0xff}).Draw(t, "ranks that have kernels"),
	}
	longest := rapid.SampledFrom([]int{24, 300, 2 << 10, 80 << 10}).Draw(t, "longest")
	if raceEnabled {
		longest = min(longest, 300<<10/tm.size)
	}
	block = rapid.IntRange(0, min(longest, 1<<20/tm.size)/tm.elem).Draw(t, "elements") * tm.elem
	return tm, rapid.IntRange(0, tm.size-1).Draw(t, "root"), block
}

func add(acc, in uint64) uint64 { return acc + in }

// byHost is the serial reduction in host order: the tree of the hosts, over that of each one's members.
func byHost(hosts *placement.Map, n int) []byte {
	return reduceOnTree(hosts.Hosts(), func(host int) []byte {
		return reduceOnTree(hosts.Count(host), func(index int) []byte { return input(hosts.Member(host, index), n) })
	})
}

// Each team runs several collectives, since one must leave the segment fit for the next.
func TestReductionsOnAnyPlacement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tm, root, block := drawTeam(t)
		n := tm.size*block + rapid.IntRange(0, 2).Draw(t, "extra")*tm.elem
		tm.freedom = algorithm.Freedom(rapid.IntRange(0, 2).Draw(t, "freedom"))
		want := onTree(tm.size, n)
		switch tm.freedom {
		case algorithm.HostOrder:
			want = byHost(tm.hosts, n)
		case algorithm.AnyOrder:
			tm.combine, want = add, make([]byte, n)
			for rank := range tm.size {
				combineWords(want, input(rank, n), add)
			}
		}
		tm.run(t, "reductions", func(m *algorithm.Member) (wrong, _ []byte) {
			check := func(name byte, got, want []byte) {
				if !bytes.Equal(got, want) {
					wrong = append(wrong, name)
				}
			}
			for _, root := range []int{root, tm.size - 1 - root} {
				dst, src := buffers(input(m.Rank, n), (m.Rank+root)%3 == 0)
				tm.call(m, func() { m.Reduce(dst, src, root) })
				if m.Rank == root {
					check('r', dst, want)
				}
			}
			dst, src := buffers(input(m.Rank, n), m.Rank%2 == 0)
			tm.call(m, func() { m.Allreduce(dst, src) })
			check('a', dst, want)

			src = bytes.Clone(input(m.Rank, tm.size*block))
			dst = [][]byte{junk(block), src[:block], src[m.Rank*block:][:block]}[m.Rank%3]
			tm.call(m, func() { m.ReduceScatter(dst, src) })
			check('s', dst, want[m.Rank*block:][:block])
			return wrong, nil
		})
	})
}

func TestMovesOnAnyPlacement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tm, root, block := drawTeam(t)
		n, blocks := tm.size*block, algorithm.EqualBlocks(block)
		if rapid.Bool().Draw(t, "lengths differ") {
			offsets := rapid.SliceOfN(rapid.IntRange(0, n), tm.size+1, tm.size+1).Draw(t, "offsets")
			slices.Sort(offsets)
			offsets[0], offsets[tm.size] = 0, n
			blocks = algorithm.BlocksAt(offsets)
		}
		all := input(0, n)
		var arrivals atomic.Int64
		tm.run(t, "moves", func(m *algorithm.Member) (wrong, _ []byte) {
			check := func(name byte, got, want []byte) {
				if !bytes.Equal(got, want) {
					wrong = append(wrong, name)
				}
			}
			own, dst := blocks.Of(all, m.Rank), junk(n)
			if m.Rank == root {
				copy(dst, all)
			}
			tm.call(m, func() { m.Bcast(dst, root) })
			check('b', dst, all)

			dst = junk(n)
			tm.call(m, func() { m.Gather(dst, own, blocks, root) })
			if m.Rank == root {
				check('g', dst, all)
			}

			arrivals.Add(1)
			tm.call(m, func() { m.Barrier() })
			check('B', []byte{byte(arrivals.Load())}, []byte{byte(tm.size)})

			dst = junk(len(own))
			tm.call(m, func() { m.Scatter(dst, all, blocks, root) })
			check('s', dst, own)

			dst = junk(n)
			tm.call(m, func() { m.Allgather(dst, own, blocks) })
			check('a', dst, all)

			dst, src := buffers(input(m.Rank, n), m.Rank%2 == 0)
			tm.call(m, func() { m.Alltoall(dst, src) })
			for from := range tm.size {
				check('t', dst[from*block:][:block], input(from, n)[m.Rank*block:][:block])
			}
			return wrong, nil
		})
	})
}

// Only a vector of several MiB has more than one lane.
func TestPipelinesOfSeveralLanes(t *testing.T) {
	const n, root = 6<<20 + 8, 4
	long := func(rank int) []byte { return slices.Concat(input(rank, n/2), input(rank+9, n/2)) }
	for _, hosts := range []*placement.Map{dealt(9, 3, 3), dealt(7, 2, 1)} {
		for _, shares := range []func(int) bool{everyHost, nil} {
			tm, want := team{size: hosts.Size(), hosts: hosts, shares: shares, limit: ampleScratch, elem: 8, combine: fingerprint}, reduceOnTree(hosts.Size(), long)
			tm.run(t, "reduce and bcast", func(m *algorithm.Member) (_, _ []byte) {
				buf := long(m.Rank)
				m.Reduce(buf, buf, root)
				m.Bcast(buf, root)
				return buf, want
			})
		}
	}
}

func TestALongReduceOnManyHosts(t *testing.T) {
	for _, c := range []struct {
		hosts          *placement.Map
		n, limit, root int
	}{
		{dealt(32, 16, 2), 1<<20 + 8, ampleScratch, 0},
		{dealt(50, 17, 3), 600 << 10, 16 << 10, 49},
		{dealt(40, 33, 1), 1100 << 10, 100 << 10, 35},
	} {
		tm := team{size: c.hosts.Size(), hosts: c.hosts, shares: everyHost, limit: c.limit, elem: 8, combine: fingerprint}
		want := onTree(tm.size, c.n)
		ports := tm.run(t, "reduce", func(m *algorithm.Member) (_, _ []byte) {
			dst, src := buffers(input(m.Rank, c.n), c.root > 0)
			m.Reduce(dst, src, c.root)
			if m.Rank != c.root {
				return nil, nil
			}
			return dst, want
		})
		require.Positive(t, ports[0].remote.bytes, "along the tree, the first host would send nothing to a root of its own")
	}
}

// Hosts of a power of two are whole subtrees, so only the chain of a Reduce is left to gain.
func TestOnlyAReduceGainsFromAnyOrderOnAlignedHosts(t *testing.T) {
	const n = 4 << 20
	m := algorithm.Member{Size: 16, ScratchLimit: ampleScratch, ElemSize: 8}
	m.Place(dealt(16, 4, 4))
	require.True(t, m.GainsFromAnyOrder(n, true))
	require.False(t, m.GainsFromAnyOrder(n, false))
	m.Place(dealt(16, 4, 1))
	require.True(t, m.GainsFromAnyOrder(n, false))
}
