package algorithm_test

import (
	"bytes"
	"math/bits"
	"testing"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

// fingerprint is neither commutative nor associative, so its result shows both
// the order of the operands and the shape of the tree.
func fingerprint(acc, in uint64) uint64 { return bits.RotateLeft64(acc*0x9e3779b97f4a7c15, 23) + in*3 }

// onTree is the serial reduction: the first ranks pair off until a power of two
// remains, and then neighbours do.
func onTree(size, n int) []byte {
	return reduceOnTree(size, func(rank int) []byte { return input(rank, n) })
}

func reduceOnTree(size int, operand func(rank int) []byte) []byte {
	var level [][]byte
	for rank, pairs := 0, size-1<<(bits.Len(uint(size))-1); rank < size; rank++ {
		value := bytes.Clone(operand(rank))
		if len(level) < pairs {
			rank++
			combineWords(value, operand(rank), fingerprint)
		}
		level = append(level, value)
	}
	for d := 1; d < len(level); d *= 2 {
		for i := 0; i < len(level); i += 2 * d {
			combineWords(level[i], level[i+d], fingerprint)
		}
	}
	return level[0]
}

func TestReductionsShareOneTree(t *testing.T) {
	eachShape(func(tm team, block int) {
		tm.elem, tm.combine = 24, fingerprint
		n := tm.size*block + block%5*tm.elem // which seldom divides evenly
		want := onTree(tm.size, n)
		for parity := range 2 { // members need not agree on working in place
			tm.run(t, "allreduce", func(m *algorithm.Member) (_, _ []byte) {
				dst, src := buffers(input(m.Rank, n), m.Rank%2 == parity)
				m.Allreduce(dst, src)
				return dst, want
			})
		}
		for i, root := range roots(tm, block) {
			tm.run(t, "reduce", func(m *algorithm.Member) (_, _ []byte) {
				dst, src := buffers(input(m.Rank, n), i%2 == 0)
				if m.Rank != root {
					m.Reduce(nil, src, root)
					return src, input(m.Rank, n)
				}
				m.Reduce(dst, src, root)
				return dst, want
			})
		}
		tm.run(t, "reduce-scatter", func(m *algorithm.Member) (_, _ []byte) {
			src := bytes.Clone(input(m.Rank, tm.size*block))
			dst := [][]byte{src[m.Rank*block:], src, junk(block)}[m.Rank%3][:block]
			m.ReduceScatter(dst, src)
			return dst, want[m.Rank*block:][:block]
		})
	})
}

func TestElementsLargerThanScratch(t *testing.T) {
	const elem, n = 40 << 10, 7 * 40 << 10
	for _, size := range []int{2, 3, 8, 11} {
		tm, want := team{size: size, limit: 512, elem: elem, combine: fingerprint}, onTree(size, n)
		tm.run(t, "allreduce", func(m *algorithm.Member) (_, _ []byte) {
			dst := junk(n)
			m.Allreduce(dst, input(m.Rank, n))
			return dst, want
		})
		tm.run(t, "reduce", func(m *algorithm.Member) (_, _ []byte) {
			dst := junk(n)
			m.Reduce(dst, input(m.Rank, n), 1)
			if m.Rank != 1 {
				return dst, junk(n)
			}
			return dst, want
		})
	}
}
