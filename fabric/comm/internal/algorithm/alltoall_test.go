package algorithm_test

import (
	"bytes"
	"testing"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

func TestAlltoall(t *testing.T) {
	eachShape(func(tm team, block int) {
		alltoall(t, tm, block)
	})
	alltoall(t, team{size: 5, limit: 512}, 2000) // a block is several pieces
}

func alltoall(t *testing.T, tm team, block int) {
	n := tm.size * block
	tm.run(t, "alltoall", func(m *algorithm.Member) (_, want []byte) {
		dst, src := buffers(input(m.Rank, n), m.Rank%3 == 0)
		m.Alltoall(dst, src)
		for from := range tm.size {
			want = append(want, input(from, n)[m.Rank*block:][:block]...)
		}
		return dst, want
	})
}

func TestAlltoallInto(t *testing.T) {
	between := func(from, to, block int) []byte { return input(from*40+to, (from+to)%3*block/2) }
	eachShape(func(tm team, block int) {
		tm.limit = max(tm.limit, block) // a block that is exchanged in place is copied whole
		tm.run(t, "alltoall into", func(m *algorithm.Member) (_, want []byte) {
			dst, src := make([][]byte, tm.size), make([][]byte, tm.size)
			for peer := range tm.size {
				dst[peer], src[peer] = buffers(between(m.Rank, peer, block), m.Rank%4 == 1)
				want = append(want, between(peer, m.Rank, block)...)
			}
			m.AlltoallInto(indexed(dst), indexed(src), tm.limit == ampleScratch)
			return bytes.Join(dst, nil), want
		})
	})
}
