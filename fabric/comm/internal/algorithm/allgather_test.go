package algorithm_test

import (
	"testing"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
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
