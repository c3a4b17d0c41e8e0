package algorithm_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// divisions returns equal blocks and ragged ones, some of them empty, and the
// length of each whole.
func divisions(size, block int) ([2]algorithm.Blocks, [2]int) {
	offsets := []int{0}
	for i := range size {
		offsets = append(offsets, offsets[i]+(i+size)%3*block)
	}
	return [2]algorithm.Blocks{algorithm.EqualBlocks(block), algorithm.BlocksAt(offsets)}, [2]int{size * block, offsets[size]}
}

func split(buf []byte, blocks algorithm.Blocks, size int) (parts [][]byte) {
	for i := range size {
		parts = append(parts, blocks.Of(buf, i))
	}
	return parts
}

func TestGatherAndScatter(t *testing.T) {
	eachShape(func(tm team, block int) {
		each, lengths := divisions(tm.size, block)
		for i, blocks := range each {
			all := input(0, lengths[i])
			for _, root := range roots(tm, block) {
				tm.run(t, "gather", func(m *algorithm.Member) (_, _ []byte) {
					if m.Rank != root {
						m.Gather(nil, blocks.Of(all, m.Rank), blocks, root)
						return nil, nil
					}
					dst := junk(len(all))
					m.Gather(dst, dst[:copy(dst, blocks.Of(all, root))], blocks, root)
					return dst, all
				})
				tm.run(t, "scatter", func(m *algorithm.Member) (_, _ []byte) {
					want := blocks.Of(all, m.Rank)
					dst := junk(len(want))
					switch {
					case m.Rank != root:
						m.Scatter(dst, nil, blocks, root)
					case i == 0:
						src := bytes.Clone(all)
						dst = src[:len(dst)]
						m.Scatter(dst, src, blocks, root)
					default:
						m.ScatterFrom(dst, indexed(split(all, blocks, tm.size)), blocks, root)
					}
					return dst, want
				})
			}
		}
	})
}

func TestAPairOrACrowdedHostScattersLongBlocksInItsSegment(t *testing.T) {
	for _, c := range []struct{ size, block, rounds int }{
		{2, 128<<10 + 8, 2}, {2, 1 << 20, 8},
		{3, 64<<10 + 8, 1}, {3, 128 << 10, 1}, {3, 300 << 10, 3},
		{8, 64<<10 + 8, 1}, {8, 128 << 10, 1}, {8, 300 << 10, 3},
	} {
		tm := team{
			size: c.size, limit: ampleScratch, hosts: placement.OneHost(c.size), shares: everyHost,
			traits: algorithm.HostTraits{Crowded: c.size > 2, Overwrites: true}, scheduled: 0b0110,
		}
		blocks, all := algorithm.EqualBlocks(c.block), input(0, c.size*c.block)
		ports := tm.run(t, "scatter", func(m *algorithm.Member) (got, want []byte) {
			for root := range c.size {
				dst, src := junk(c.block), []byte(nil)
				if m.Rank == root {
					src = bytes.Clone(all)
					dst = src[8:][:c.block]
				}
				tm.call(m, func() { m.Scatter(dst, src, blocks, root) })
				got, want = append(got, dst...), append(want, blocks.Of(all, m.Rank)...)
			}
			return got, want
		})
		require.Zero(t, ports[0].messages)
		require.Equal(t, c.size*c.rounds, ports[0].segmentRounds)
	}
}
