package algorithm_test

import (
	"testing"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

func TestAllgather(t *testing.T) {
	eachShape(func(tm team, block int) {
		each, lengths := divisions(tm.size, block)
		for i, blocks := range each {
			all := input(0, lengths[i])
			tm.run(t, "allgather", func(m *algorithm.Member) (_, _ []byte) {
				dst := junk(len(all))
				m.Allgather(dst, dst[:copy(dst, blocks.Of(all, m.Rank))], blocks)
				return dst, all
			})
			tm.run(t, "allgather into", func(m *algorithm.Member) (_, _ []byte) {
				dst := junk(len(all))
				m.AllgatherInto(indexed(split(dst, blocks, tm.size)), blocks.Of(all, m.Rank), blocks)
				return dst, all
			})
		}
	})
}

// Src lies across two blocks, and takes several rounds. The first of those overwrite what the last are to share.
func TestAllgatherInASegmentFromWithinItsDestination(t *testing.T) {
	const size, block = 3, 300 << 10
	blocks, all := algorithm.EqualBlocks(block), input(0, size*block)
	tm := team{size: size, limit: ampleScratch, elem: 8, hosts: placement.OneHost(size), shares: everyHost}
	tm.run(t, "allgather", func(m *algorithm.Member) (_, _ []byte) {
		dst := junk(len(all))
		src := dst[block/2:][:block]
		copy(src, blocks.Of(all, m.Rank))
		m.Allgather(dst, src, blocks)
		return dst, all
	})
}
