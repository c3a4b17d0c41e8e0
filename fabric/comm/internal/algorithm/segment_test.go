package algorithm_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

// A spinner runs rounds by polling.
type spinner struct{ *algorithm.Segment }

func (s spinner) RunRound(data []byte) bool {
	s.Publish(7, data)
	for !s.RoundOver() {
		runtime.Gosched()
	}
	_, _, mismatch := s.MismatchedRank()
	return !mismatch
}

// segments returns every member's view of one new segment.
func segments(size, limit int) (views []*algorithm.Segment) {
	memory := make([]byte, algorithm.SegmentSize(size, limit))
	for rank := range size {
		views = append(views, algorithm.NewSegment(memory, rank, size, limit))
	}
	return views
}

func TestASharedAllreduceKeepsTheTree(t *testing.T) {
	const limit = 16 << 10
	for _, size := range []int{2, 3, 4, 5, 6, 7, 12, 33, algorithm.MaxSegmentMembers} {
		for _, elem := range []int{8, 24, 8 << 10} { // the last goes by messages
			tm, views := team{size: size, limit: limit, elem: elem, combine: fingerprint}, segments(size, limit)
			for _, n := range []int{0, 1, 20, 21, 22, 63, 64, 1000, 3001} {
				n *= elem
				if n > 80<<10 {
					continue
				}
				want := onTree(size, n)
				ports := tm.run(t, "allreduce", func(m *algorithm.Member) (_, _ []byte) {
					m.Segment, m.RoundRunner = views[m.Rank], spinner{views[m.Rank]}
					dst, src := buffers(input(m.Rank, n), m.Rank%2 == n%16/8)
					m.Allreduce(dst, src)
					return dst, want
				})
				require.Equal(t, n > 0 && elem == 8<<10, ports[0].messages > 0, "%d bytes among %d", n, size)
			}
		}
	}
}

func TestABarrierOnASegment(t *testing.T) {
	const size, rounds = 5, 200
	views := segments(size, ampleScratch)
	var arrivals atomic.Int32
	team{size: size}.run(t, "barrier", func(m *algorithm.Member) (early, _ []byte) {
		m.Segment, m.RoundRunner = views[m.Rank], spinner{views[m.Rank]}
		for round := range int32(rounds) {
			arrivals.Add(1)
			m.Barrier()
			if arrivals.Load() < (round+1)*size {
				early = append(early, byte(round))
			}
		}
		return early, nil
	})
}

func TestASegmentReportsMissingSleepingAndMismatchedRanks(t *testing.T) {
	b := segments(3, ampleScratch)
	b[0].Publish(1, nil)
	b[0].RequestWakeUp()
	require.False(t, b[0].RoundOver())
	require.Equal(t, []int{1, 2}, b[0].MissingRanks())

	b[1].Publish(2, nil)
	b[1].RequestWakeUp()
	require.True(t, b[1].RoundOver())
	rank, tag, found := b[1].MismatchedRank()
	require.True(t, found)
	require.Equal(t, [2]int{0, 1}, [2]int{rank, tag})
	require.Equal(t, uint64(1), b[1].TakeWakeUpRequests())
	require.Zero(t, b[2].TakeWakeUpRequests())
	b[1].RequestWakeUp()
	b[2].RequestWakeUp()
	require.Equal(t, uint64(0b110), b[0].TakeWakeUpRequests())
}
