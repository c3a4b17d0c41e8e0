package agreement

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// schedules yields the outcomes of so many runs in which something has failed.
func schedules(count int, withCuts bool, planted fault) iter.Seq[error] {
	return func(yield func(error) bool) {
		for seed := 0; count > 0; seed++ {
			size, deaths, cuts := 2+seed%9, 1+seed/9%4, 0
			if seed%2000 == 1999 {
				size = 70
			}
			if withCuts {
				deaths, cuts = deaths-1, 1+seed/36%3
			}
			s := newSimulation(uint64(seed), size, deaths, cuts)
			s.fault = planted
			s.run()
			if s.troubled {
				count--
			}
			err := s.check()
			if err != nil {
				err = fmt.Errorf("seed %d, of %d ranks: %w", seed, size, err)
			}
			if !yield(err) {
				return
			}
		}
	}
}

func explore(t *testing.T, count int, withCuts bool) {
	if testing.Short() {
		count /= 50
	}
	for err := range schedules(count, withCuts, fault{}) {
		require.NoError(t, err)
	}
}

func TestSurvivorsOfDeathsNeverDifferOrHang(t *testing.T) { explore(t, 100_000, false) }

func TestSurvivorsOfLostConnectionsNeverDifferOrHang(t *testing.T) { explore(t, 50_000, true) }

func TestTheSimulationCatchesPlantedFaults(t *testing.T) {
	for name, c := range map[string]struct {
		withCuts bool
		planted  fault
		want     string
	}{
		"a decision does not outlive its view": {false, fault{tamper: func(_ *Member, m *Message) bool {
			return m.Kind != Decision || len(m.Failed) == 0 || m.Value.Flags&Partial != 0
		}}, "hangs"},
		"Shrink returns after one agreement": {false, fault{shrinkIsNotUniform: true}, "differs"},
		"a message from an older view counts": {true, fault{tamper: func(receiver *Member, m *Message) bool {
			if m.Kind == Contribution || m.Kind == Decision {
				m.Failed = slices.Compact(slices.Sorted(slices.Values(append(m.Failed, receiver.failed...))))
			}
			return true
		}}, "differs"},
	} {
		t.Run(name, func(t *testing.T) {
			for err := range schedules(100_000, c.withCuts, c.planted) {
				if err != nil && strings.Contains(err.Error(), c.want) {
					t.Log(err)
					return
				}
			}
			t.Errorf("no schedule has shown that a rank %s", c.want)
		})
	}
}

func TestTreeSpansTheLivingAndStaysLogarithmic(t *testing.T) {
	const size = 4096
	for _, lives := range []func(int) bool{
		func(int) bool { return true },
		func(rank int) bool { return rank%2 == 1 },
		func(rank int) bool { return rank > 1000 },
		func(rank int) bool { return bits.OnesCount(uint(rank)) > 5 },
	} {
		var failed []int
		for rank := range size {
			if !lives(rank) {
				failed = append(failed, rank)
			}
		}
		trees, edges := map[int]*tree{}, 0
		for rank := range size {
			if !lives(rank) {
				continue
			}
			own := &tree{rank: rank, size: size, radix: radix, failed: failed}
			own.build()
			trees[rank] = own
			edges += len(own.children)
			if own.partner.rank != none && own.partner.rank < rank {
				require.Equal(t, rank, trees[own.partner.rank].partner.rank)
				edges++
			}
			require.LessOrEqual(t, len(own.children), 4*(radix-1))
			depth := 0
			for at := own; at.parent != none; at = trees[at.parent] {
				require.NotNil(t, trees[at.parent].child(at.rank))
				depth++
			}
			require.LessOrEqual(t, depth, 4)
		}
		require.Equal(t, len(trees)-1, edges)
	}
}

// The first agreement also has a notice each way along each edge.
func TestWithNoFailureAnAgreementIsTwoMessagesAMember(t *testing.T) {
	const size = 100
	s := newSimulation(1, size, 0, 0)
	s.shrinks = make([]bool, 5)
	s.run()
	require.NoError(t, s.check())
	require.Equal(t, 2*(size-1)*(len(s.shrinks)+1), s.messages)
}
