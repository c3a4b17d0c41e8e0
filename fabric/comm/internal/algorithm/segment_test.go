package algorithm_test

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// segments returns every member's view of one new segment.
func segments(size, limit int) (views []*algorithm.Segment) {
	memory := make([]byte, algorithm.SegmentSize(size, limit))
	for rank := range size {
		views = append(views, algorithm.NewSegment(memory, rank, size, limit))
	}
	return views
}

func TestAReduceOnACrowdedHostKeepsTheTree(t *testing.T) {
	for _, size := range []int{3, 4, 7, 12, 64} {
		for _, limit := range []int{16 << 10, ampleScratch} {
			tm := team{size: size, limit: limit, elem: 24, combine: fingerprint, hosts: placement.OneHost(size), shares: everyHost, scheduled: 0b0110}
			tm.traits.Crowded, tm.kernels = true, 0b0101
			for _, n := range []int{683 * 24, 2730 * 24} { // the least and the most that the root reduces alone
				want := onTree(size, n)
				for _, root := range []int{0, 1, size - 1} {
					tm.run(t, "reduce", func(m *algorithm.Member) (_, _ []byte) {
						dst, src := buffers(input(m.Rank, n), limit == ampleScratch)
						if m.Rank != root {
							tm.call(m, func() { m.Reduce(nil, src, root) })
							return nil, nil
						}
						tm.call(m, func() { m.Reduce(dst, src, root) })
						return dst, want
					})
				}
			}
		}
	}
}

func TestLongDataStaysInTheSegmentOnlyIfCopiesOverwrite(t *testing.T) {
	const block = 600 << 10
	for _, overwrites := range []bool{false, true} {
		for _, c := range []struct {
			call string
			size int
		}{{"bcast", 2}, {"allgather", 2}, {"alltoall", 2}, {"alltoall", 3}} {
			tm := team{size: c.size, limit: ampleScratch, elem: 8, hosts: placement.OneHost(c.size), shares: everyHost}
			tm.traits.Overwrites = overwrites
			ports := tm.run(t, c.call, func(m *algorithm.Member) (got, want []byte) {
				src := bytes.Clone(input(m.Rank, c.size*block))
				got = junk(len(src))
				for rank := range c.size {
					theirs := input(rank, len(src))
					if c.call == "alltoall" {
						theirs = theirs[m.Rank*block:]
					}
					want = append(want, theirs[:block]...)
				}
				switch c.call {
				case "bcast":
					m.Bcast(src, 0)
					return src, input(0, len(src))
				case "allgather":
					m.Allgather(got, src[:block], algorithm.EqualBlocks(block))
				default:
					m.Alltoall(got, src)
				}
				return got, want
			})
			require.Equal(t, overwrites, ports[0].messages == 0, "%s among %d", c.call, c.size)
		}
	}
}

func TestASharedAllreduceKeepsTheTree(t *testing.T) {
	const limit = 16 << 10
	for _, size := range []int{2, 3, 4, 5, 6, 7, 12, 33, 64} {
		for _, elem := range []int{8, 24, 8 << 10} { // the last goes by messages
			tm := team{size: size, limit: limit, elem: elem, combine: fingerprint, hosts: placement.OneHost(size), shares: everyHost}
			for _, n := range []int{0, 1, 20, 47, 48, 143, 144, 1000, 3001} {
				n *= elem
				if n > 80<<10 {
					continue
				}
				want := onTree(size, n)
				ports := tm.run(t, "allreduce", func(m *algorithm.Member) (_, _ []byte) {
					dst, src := buffers(input(m.Rank, n), m.Rank%2 == n%16/8)
					m.Allreduce(dst, src)
					return dst, want
				})
				require.Equal(t, n > 0 && elem == 8<<10, ports[0].messages > 0, "%d bytes among %d", n, size)
			}
		}
	}
}

func TestAnAllreduceOfShortVectorsTakesOneRound(t *testing.T) {
	for _, c := range []struct {
		size, n, rounds int
		crowded         bool
	}{
		{2, 1152, 1, false}, {2, 4096, 1, false}, {2, 4104, 2, false}, {3, 2000, 1, false}, {7, 1152, 1, false},
		{8, 1152, 2, false}, {8, 4096, 1, true}, {8, 4104, 2, true}, {28, 1152, 1, true},
	} {
		tm := team{size: c.size, limit: ampleScratch, elem: 8, combine: fingerprint, hosts: placement.OneHost(c.size), shares: everyHost, scheduled: 0b0110}
		tm.traits.Crowded = c.crowded
		const calls = 5 // which reuse the data buffers while others may still be reading
		ports := tm.run(t, "allreduce", func(m *algorithm.Member) (got, want []byte) {
			for call := range calls {
				dst, src := buffers(input(m.Rank, c.n), (m.Rank+call)%2 == 0)
				if call%2 == 1 {
					clear(src)
				}
				tm.call(m, func() { m.Allreduce(dst, src) })
				if call%2 == 0 {
					got, want = append(got, dst...), append(want, onTree(c.size, c.n)...)
				}
			}
			return got, want
		})
		require.Equal(t, calls*c.rounds, ports[0].segmentRounds, "%+v", c)
	}
}

func TestABarrierOnASegment(t *testing.T) {
	for _, size := range []int{5, 65, algorithm.MaxSegmentMembers} {
		var arrivals atomic.Int64
		tm := team{size: size, limit: 16 << 10, hosts: placement.OneHost(size), shares: everyHost}
		tm.run(t, "barrier", func(m *algorithm.Member) (early, _ []byte) {
			for round := range 20 {
				arrivals.Add(1)
				m.Barrier()
				if int(arrivals.Load()) < (round+1)*size {
					early = append(early, byte(round))
				}
			}
			return early, nil
		})
	}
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
	require.Equal(t, []int{0}, slices.Collect(b[1].TakeWakeUpRequests()))
	require.Empty(t, slices.Collect(b[2].TakeWakeUpRequests()))
	b[1].RequestWakeUp()
	b[2].RequestWakeUp()
	require.Equal(t, []int{1, 2}, slices.Collect(b[0].TakeWakeUpRequests()))
}

// The last of a group to arrive may be the odd one, or have the same tag as the rest of the host.
func TestEveryMemberOfALargeHostFindsAMismatch(t *testing.T) {
	const size = 100
	for _, odd := range []int{0, 31, 70, size - 1} {
		views := segments(size, 16<<10)
		for rank, s := range views {
			tag := 1
			if rank == odd {
				tag = 2
			}
			s.Publish(tag, nil)
		}
		for rank, s := range views {
			require.True(t, s.RoundOver())
			other, _, found := s.MismatchedRank()
			require.True(t, found)
			require.NotEqual(t, rank == odd, other == odd)
		}
	}
}

// They take messages, as they would with no segment.
func TestMembersOfALargeHostWhoseElementsDiffer(t *testing.T) {
	const size, n = 70, 96
	tm := team{size: size, limit: 16 << 10, elem: 8, combine: fingerprint, hosts: placement.OneHost(size), shares: everyHost}
	want := onTree(size, size*n)
	ports := tm.run(t, "reduce-scatter", func(m *algorithm.Member) (_, _ []byte) {
		if m.Rank == 40 {
			m.ElemSize = 16
		}
		dst := junk(n)
		m.ReduceScatter(dst, input(m.Rank, size*n))
		return dst, want[m.Rank*n:][:n]
	})
	require.Positive(t, ports[0].messages)
}

func TestTwoMembersReduceInPiecesThatSplitTheirElements(t *testing.T) {
	const n = 24 * 600
	want := onTree(2, n)
	for _, shares := range []func(int) bool{nil, everyHost} {
		for root := range 2 {
			for _, inPlace := range []bool{false, true} {
				tm := team{size: 2, limit: 16 << 10, elem: 24, combine: fingerprint, hosts: placement.OneHost(2), shares: shares}
				tm.traits.DirectPair = true
				ports := tm.run(t, "reduce", func(m *algorithm.Member) (_, _ []byte) {
					dst, src := junk(n), slices.Clone(input(m.Rank, n))
					if m.Rank != root {
						m.ElemSize = 8
						m.Reduce(nil, src, root)
						return nil, nil
					}
					if inPlace {
						dst = src
					}
					m.Reduce(dst, src, root)
					return dst, want
				})
				require.Equal(t, 2, ports[1-root].messages)
			}
		}
	}
}

// The fingerprint shows any difference in how the operands are grouped.
func TestAScanInSlotsGroupsAsOneByMessages(t *testing.T) {
	for size := 2; size <= 20; size++ {
		for _, c := range []struct {
			inclusive bool
			n         int
		}{{true, 24}, {false, 24}, {true, 1200}, {false, 1200}} {
			byMessages := make([][]byte, size)
			tm := team{size: size, limit: 32 << 10, elem: 8, combine: fingerprint, hosts: placement.OneHost(size)}
			tm.traits.Crowded = true
			scan := func(m *algorithm.Member) []byte {
				dst, src := buffers(input(m.Rank, c.n), m.Rank%3 == 1)
				m.Scan(dst, src, c.inclusive)
				return dst
			}
			tm.run(t, "scan", func(m *algorithm.Member) (_, _ []byte) {
				byMessages[m.Rank] = scan(m)
				return nil, nil
			})
			tm.shares = everyHost
			ports := tm.run(t, "scan in slots", func(m *algorithm.Member) (_, _ []byte) { return scan(m), byMessages[m.Rank] })
			require.Zero(t, ports[0].messages)
		}
	}
}

// Two members have algorithms of their own, and each may work in place in any way.
func TestReductionsBetweenTwo(t *testing.T) {
	for name, kernels := range map[string]uint8{"an Op": 0, "a kernel": 0b11} {
		t.Run(name+", direct", func(t *testing.T) { testReductionsBetweenTwo(t, true, kernels) })
		t.Run(name+", by another link", func(t *testing.T) { testReductionsBetweenTwo(t, false, kernels) })
	}
}

func testReductionsBetweenTwo(t *testing.T, directPair bool, kernels uint8) {
	for _, shares := range []func(int) bool{everyHost, nil} {
		for _, limit := range []int{16 << 10, ampleScratch} {
			for _, block := range []int{0, 24, 2400, 6000, 8208, 16368, 240_000} {
				for way := range 3 {
					tm := team{size: 2, limit: limit, elem: 24, combine: fingerprint, hosts: placement.OneHost(2), shares: shares}
					tm.traits.DirectPair, tm.kernels = directPair, kernels
					want := onTree(2, 2*block)
					tm.run(t, "reduce-scatter", func(m *algorithm.Member) (_, _ []byte) {
						src := bytes.Clone(input(m.Rank, 2*block))
						dst := [][]byte{junk(block), src[:block], src[m.Rank*block:][:block]}[way]
						m.ReduceScatter(dst, src)
						return dst, want[m.Rank*block:][:block]
					})
					tm.run(t, "reduce", func(m *algorithm.Member) (got, _ []byte) {
						for root := range 2 {
							dst, src := buffers(input(m.Rank, 2*block), way > 0)
							m.Reduce(dst, src, root)
							if m.Rank == root {
								got = dst
							}
						}
						return got, want
					})
				}
			}
		}
	}
}
