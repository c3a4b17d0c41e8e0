package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// A matcher is an engine whose peer's eager frames are made on the spot.
type matcher struct {
	*node
	from link.Receiver
	op   fabric.Op
	buf  [8]byte
}

func newMatcher(t testing.TB) *matcher {
	net := newNetwork(t, 2, 1<<30)
	net.connect()
	m := &matcher{node: net.nodes[0], from: net.nodes[0].connTo(1).receiver}
	m.op.Buf, m.op.Done = m.buf[:], func(*fabric.Op) {}
	return m
}

func (m *matcher) arrive(tag int) {
	m.from.Deliver(link.Header{Word: kindEager.word() | uint64(tag)}, noise[:8])
}

// Each of these queues entries that do not match, and returns a function that
// matches one message past them and reports whether it did.
var matchings = map[string]func(m *matcher, depth, source int) func() bool{
	"posted": func(m *matcher, depth, source int) func() bool {
		for i := range depth {
			m.recv(source, 1+i, 0)
		}
		return func() bool {
			m.op.Envelope, m.op.Size = fabric.Envelope{Peer: source}, 0
			m.Recv(&m.op)
			m.arrive(0)
			return m.Progress() && m.op.Size == 8
		}
	},
	"unmatched": func(m *matcher, depth, source int) func() bool {
		for i := range depth {
			m.arrive(1 + i)
		}
		return func() bool {
			m.arrive(0)
			m.op.Envelope = fabric.Envelope{Peer: source}
			return m.Recv(&m.op)
		}
	},
}

var sources = map[string]int{"exact": 1, "any": fabric.AnySource}

func TestMatchingAllocatesNothing(t *testing.T) {
	for queue, prepare := range matchings {
		for name, source := range sources {
			match, matched := prepare(newMatcher(t), 100, source), true
			require.Zero(t, testing.AllocsPerRun(100, func() { matched = match() && matched }), "%s, %s", queue, name)
			require.True(t, matched)
		}
	}
}

// The time for a match should be the same at every depth.
func BenchmarkMatch(b *testing.B) {
	for _, queue := range []string{"posted", "unmatched"} {
		for _, source := range []string{"exact", "any"} {
			for _, depth := range []int{0, 100, 10_000, 1_000_000} {
				b.Run(fmt.Sprintf("queue=%s/source=%s/depth=%d", queue, source, depth), func(b *testing.B) {
					match := matchings[queue](newMatcher(b), depth, sources[source])
					match() // the first use of a wildcard builds its index
					for b.Loop() {
						if !match() {
							b.Fatal("no match")
						}
					}
				})
			}
		}
	}
}

// The time for each cancellation should be the same at every depth, and in every order.
func BenchmarkCancel(b *testing.B) {
	for _, what := range []string{"receives", "sends"} {
		for _, order := range []string{"oldest", "newest", "random"} {
			for _, depth := range []int{1000, 10_000, 100_000} {
				b.Run(fmt.Sprintf("%s/first=%s/depth=%d", what, order, depth), func(b *testing.B) {
					n := newNetwork(b, 2, roomy).nodes[0] // which is not connected, so sends queue
					start := map[string]func(*fabric.Op) bool{"receives": n.Recv, "sends": n.Send}[what]
					ops, turns := make([]fabric.Op, depth), rand.New(rand.NewPCG(1, 2)).Perm(depth)
					if order != "random" {
						slices.Sort(turns)
					}
					if order == "newest" {
						slices.Reverse(turns)
					}
					for b.Loop() {
						for i := range ops {
							ops[i].Peer = 1
							start(&ops[i])
						}
						for _, i := range turns {
							if !n.Cancel(&ops[i]) {
								b.Fatal("not cancelled")
							}
						}
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/cancel")
				})
			}
		}
	}
}
