package coll_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/coll"
)

// A spinner waits at a board.
type spinner struct{ *coll.Board }

func (s spinner) Meet(data []byte) bool {
	for s.Show(7, data); !s.Settled(); {
		runtime.Gosched()
	}
	_, _, dissent := s.Dissenter()
	return !dissent
}

// boards returns every member's view of one new board.
func boards(size, limit int) (views []*coll.Board) {
	memory := make([]byte, coll.BoardSize(size, limit))
	for rank := range size {
		views = append(views, coll.NewBoard(memory, rank, size, limit))
	}
	return views
}

func TestABoardKeepsTheTree(t *testing.T) {
	const limit = 16 << 10
	for _, size := range []int{2, 3, 4, 5, 6, 7, 12, 33, coll.MaxBoardMembers} {
		for _, elem := range []int{8, 24, 8 << 10} { // the last goes by messages
			tm, views := team{size: size, limit: limit, elem: elem, combine: fingerprint}, boards(size, limit)
			for _, n := range []int{0, 1, 20, 21, 22, 63, 64, 1000, 3001} {
				if n *= elem; n > 80<<10 {
					continue
				}
				want := onTree(size, n)
				ports := tm.run(t, "allreduce", func(m *coll.Member) (_, _ []byte) {
					m.Board, m.Meeting = views[m.Rank], spinner{views[m.Rank]}
					dst, src := buffers(input(m.Rank, n), m.Rank%2 == n%16/8)
					m.Allreduce(dst, src)
					return dst, want
				})
				require.Equal(t, n > 0 && elem == 8<<10, ports[0].messages > 0, "%d bytes among %d", n, size)
			}
		}
	}
}

func TestABarrierOnABoard(t *testing.T) {
	const size, rounds = 5, 200
	views := boards(size, roomy)
	var arrivals atomic.Int32
	team{size: size}.run(t, "barrier", func(m *coll.Member) (early, _ []byte) {
		m.Board, m.Meeting = views[m.Rank], spinner{views[m.Rank]}
		for round := range int32(rounds) {
			arrivals.Add(1)
			if m.Barrier(); arrivals.Load() < (round+1)*size {
				early = append(early, byte(round))
			}
		}
		return early, nil
	})
}

func TestABoardShowsWhoIsAbsentAsleepOrElsewhere(t *testing.T) {
	b := boards(3, roomy)
	b[0].Show(1, nil)
	b[0].Doze()
	require.False(t, b[0].Settled())
	require.Equal(t, []int{1, 2}, b[0].Absent())

	b[1].Show(2, nil)
	b[1].Doze()
	require.True(t, b[1].Settled())
	rank, tag, found := b[1].Dissenter()
	require.True(t, found)
	require.Equal(t, [2]int{0, 1}, [2]int{rank, tag})
	require.Equal(t, uint64(1), b[1].TakeSleepers())
	require.Zero(t, b[2].TakeSleepers())
	b[1].Doze()
	b[2].Doze()
	require.Equal(t, uint64(0b110), b[0].TakeSleepers())
}
