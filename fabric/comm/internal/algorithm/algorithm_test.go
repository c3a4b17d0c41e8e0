package algorithm_test

import (
	"bytes"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

const ampleScratch = 8 << 20

// eachShape calls f for every size to 40, with blocks either side of each
// threshold, and with scratch to spare and too little.
func eachShape(f func(tm team, block int)) {
	long := []int{1, 2, 3, 5, 6, 8}
	if raceEnabled {
		long = []int{3, 5}
	}
	for size := 1; size <= 40; size++ {
		blocks := []int{0, 24}
		everything := os.Getenv("WEFTTEST_BIG") == "1"
		if everything || !raceEnabled && size%4 == 1 || size <= 9 {
			blocks = append(blocks, 264, 1008, 1032)
		}
		if everything && size <= 17 || slices.Contains(long, size) {
			blocks = append(blocks, 32760, 54024)
		}
		for _, block := range blocks {
			f(team{size: size, limit: ampleScratch}, block)
			if block > 0 {
				f(team{size: size, limit: max(size*block/3, 512)}, block)
			}
		}
	}
}

// roots returns every root where that is quick, and otherwise a few.
func roots(tm team, block int) []int {
	if tm.size*block > 1000 || raceEnabled && tm.size > 9 {
		return slices.Compact([]int{0, tm.size / 2, tm.size - 1})
	}
	all := make([]int, tm.size)
	for i := range all {
		all[i] = i
	}
	return all
}

// buffers returns a source with these contents, and a destination that may be it.
func buffers(data []byte, inPlace bool) (dst, src []byte) {
	src = bytes.Clone(data)
	if inPlace {
		return src, src
	}
	return junk(len(data)), src
}

func TestBarrier(t *testing.T) {
	for size := 1; size <= 40; size++ {
		var arrived atomic.Int32
		team{size: size}.run(t, "barrier", func(m *algorithm.Member) (got, want []byte) {
			arrived.Add(1)
			m.Barrier()
			return []byte{byte(arrived.Load())}, []byte{byte(size)}
		})
	}
}

func TestCost(t *testing.T) {
	allreduce := func(m *algorithm.Member, n int) { m.Allreduce(make([]byte, n), input(0, n)) }
	bcast := func(m *algorithm.Member, n int) { m.Bcast(make([]byte, n), 3) }
	reduce := func(m *algorithm.Member, n int) { m.Reduce(make([]byte, n), input(0, n), 3) }
	scan := func(m *algorithm.Member, n int) { m.Scan(make([]byte, n), input(0, n), true) }
	allgather := func(m *algorithm.Member, n int) {
		m.Allgather(make([]byte, n), input(0, n/m.Size), algorithm.EqualBlocks(n/m.Size))
	}
	gather := func(m *algorithm.Member, n int) {
		m.Gather(make([]byte, n), input(0, n/m.Size), algorithm.EqualBlocks(n/m.Size), 3)
	}
	scatter := func(m *algorithm.Member, n int) {
		m.Scatter(make([]byte, n/m.Size), input(0, n), algorithm.EqualBlocks(n/m.Size), 3)
	}
	alltoall := func(m *algorithm.Member, n int) { m.Alltoall(make([]byte, n), input(0, n)) }
	reduceScatter := func(m *algorithm.Member, n int) { m.ReduceScatter(make([]byte, n/m.Size), input(0, n)) }
	algorithms := []struct {
		name  string
		run   func(m *algorithm.Member, n int)
		times int // the most that a member sends of a long buffer
	}{
		{"allreduce", allreduce, 2}, {"bcast", bcast, 2}, {"reduce", reduce, 1}, {"scan", scan, 1},
		{"allgather", allgather, 1}, {"gather", gather, 1}, {"scatter", scatter, 1}, {"alltoall", alltoall, 1},
		{"reduce-scatter", reduceScatter, 1},
	}
	most := func(size int, what string, f func(*algorithm.Member)) (rounds, messages, sent int) {
		tm := team{size: size, limit: ampleScratch, elem: 8, combine: func(a, _ uint64) uint64 { return a }}
		for _, p := range tm.run(t, what, func(m *algorithm.Member) (_, _ []byte) { f(m); return nil, nil }) {
			rounds, messages, sent = max(rounds, p.rounds), max(messages, p.messages), max(sent, p.bytes)
		}
		return rounds, messages, sent
	}

	for _, size := range []int{64, 1000, 1024} {
		_, messages, _ := most(size, "barrier", (*algorithm.Member).Barrier)
		require.Equal(t, bits.Len(uint(size-1)), messages)
	}
	for _, size := range []int{8, 11, 64} {
		n := size * 2 << 10
		_, messages, sent := most(size, "reduce-scatter", func(m *algorithm.Member) { reduceScatter(m, n) })
		require.LessOrEqual(t, messages, bits.Len(uint(size-1)), "among %d", size)
		require.LessOrEqual(t, sent, n, "among %d", size)
	}
	for _, a := range algorithms {
		for _, size := range []int{64, 100} {
			what := fmt.Sprint(a.name, " among ", size)
			rounds, messages, _ := most(size, what, func(m *algorithm.Member) { a.run(m, 8*size) })
			require.LessOrEqual(t, rounds, bits.Len(uint(size-1))+1, what)
			require.LessOrEqual(t, messages, 2*bits.Len(uint(size-1)), what)
		}
		for _, size := range []int{8, 11} {
			what, n := fmt.Sprint(a.name, " among ", size), size*32<<10
			_, _, sent := most(size, what, func(m *algorithm.Member) { a.run(m, n) })
			require.LessOrEqual(t, sent, a.times*n, what)
		}
	}
}
