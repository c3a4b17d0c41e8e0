package algorithm_test

import (
	"testing"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

func TestBcast(t *testing.T) {
	bcast := func(tm team, n, root int) {
		tm.run(t, "bcast", func(m *algorithm.Member) (_, _ []byte) {
			buf, _ := buffers(input(root, n), m.Rank == root)
			m.Bcast(buf, root)
			return buf, input(root, n)
		})
	}
	eachShape(func(tm team, block int) {
		for _, root := range roots(tm, block) {
			bcast(tm, tm.size*block, root)
		}
	})
	for size := 1; size <= 40; size++ {
		bcast(team{size: size}, 256<<10+7, size*2/3)
	}
}
