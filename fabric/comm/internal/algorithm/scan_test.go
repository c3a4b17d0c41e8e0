package algorithm_test

import (
	"bytes"
	"testing"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

// compose chains two maps x → ax+b with a odd. It is associative and not
// commutative.
func compose(acc, in uint64) uint64 {
	a1, b1, a2, b2 := uint32(acc>>32)|1, uint32(acc), uint32(in>>32)|1, uint32(in)
	return uint64(a1*a2)<<32 | uint64(a2*b1+b2)
}

func TestScan(t *testing.T) {
	eachShape(func(tm team, block int) {
		tm.elem, tm.combine = 24, compose
		n := tm.size * block
		upTo := [][]byte{input(0, n)}
		for rank := 1; rank < tm.size; rank++ {
			upTo = append(upTo, bytes.Clone(upTo[rank-1]))
			combineWords(upTo[rank], input(rank, n), compose)
		}
		tm.run(t, "scan", func(m *algorithm.Member) (_, _ []byte) {
			dst, src := buffers(input(m.Rank, n), (m.Rank+tm.size)%2 == 0)
			m.Scan(dst, src, true)
			return dst, upTo[m.Rank]
		})
		tm.run(t, "exscan", func(m *algorithm.Member) (_, _ []byte) {
			dst, src := buffers(input(m.Rank, n), (m.Rank+tm.size)%2 == 0)
			want := bytes.Clone(dst)
			if m.Rank > 0 {
				want = upTo[m.Rank-1]
			}
			m.Scan(dst, src, false)
			return dst, want
		})
	})
}
