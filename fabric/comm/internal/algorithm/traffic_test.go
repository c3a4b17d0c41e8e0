package algorithm_test

// What crosses the network, counted on simulated hosts.

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// A cost is that of one collective.
type cost struct {
	messages, bytes int // between hosts, in all
	hostBytes       int // the most that one host sends to others
	steps, rounds   int // the most that a member waits for messages, and takes in its segment
}

// The operands' contents do not matter, so all members send the same.
var zeros = make([]byte, 4<<20)

// The collectives whose costs are counted. N is the length of the whole buffer.
var counted = map[string]func(m *algorithm.Member, n int){
	"barrier":   func(m *algorithm.Member, _ int) { m.Barrier() },
	"bcast":     func(m *algorithm.Member, n int) { m.Bcast(make([]byte, n), m.Size/2) },
	"reduce":    func(m *algorithm.Member, n int) { m.Reduce(make([]byte, n), zeros[:n], m.Size/2) },
	"reduce 0":  func(m *algorithm.Member, n int) { m.Reduce(make([]byte, n), zeros[:n], 0) },
	"allreduce": func(m *algorithm.Member, n int) { m.Allreduce(make([]byte, n), zeros[:n]) },
	"reduce-scatter": func(m *algorithm.Member, n int) {
		m.ReduceScatter(make([]byte, n/m.Size), zeros[:n/m.Size*m.Size])
	},
	"allgather": func(m *algorithm.Member, n int) {
		m.Allgather(make([]byte, n), zeros[:n/m.Size], algorithm.EqualBlocks(n/m.Size))
	},
	"gather": func(m *algorithm.Member, n int) {
		m.Gather(make([]byte, n), zeros[:n/m.Size], algorithm.EqualBlocks(n/m.Size), 0)
	},
	"scatter": func(m *algorithm.Member, n int) {
		m.Scatter(make([]byte, n/m.Size), zeros[:n], algorithm.EqualBlocks(n/m.Size), 0)
	},
	"alltoall": func(m *algorithm.Member, n int) { m.Alltoall(make([]byte, n), zeros[:n]) },
}

func costOf(t *testing.T, hosts *placement.Map, freedom algorithm.Freedom, name string, n int) (c cost) {
	tm := team{size: hosts.Size(), hosts: hosts, shares: everyHost, freedom: freedom, limit: ampleScratch, elem: 8}
	sent := make([]int, hosts.Hosts())
	for rank, p := range tm.run(t, name, func(m *algorithm.Member) (_, _ []byte) { counted[name](m, n); return nil, nil }) {
		c.messages += p.remote.messages
		c.bytes += p.remote.bytes
		sent[hosts.Host(rank)] += p.remote.bytes
		c.hostBytes = max(c.hostBytes, sent[hosts.Host(rank)])
		c.steps, c.rounds = max(c.steps, p.rounds), max(c.rounds, p.segmentRounds)
	}
	return c
}

func TestDataCrossesOnceForEachHost(t *testing.T) {
	for name, c := range map[string]struct {
		hosts     *placement.Map
		fixedTree float64 // the bound on reductions in the fixed order, or zero for none
	}{
		"4×4": {dealt(16, 4, 4), 1}, "3×6": {dealt(18, 3, 6), 1.67}, "2×16": {dealt(32, 2, 16), 1}, "5×2": {dealt(10, 5, 2), 1},
		"dealt": {dealt(16, 4, 1), 0}, "uneven": {placement.New([]int{0, 1, 1, 2, 0, 1, 3, 1, 1, 2, 0, 1}), 0},
	} {
		t.Run(name, func(t *testing.T) {
			n, hosts := c.hosts.Size()*(16<<10), c.hosts.Hosts()
			for collective, times := range map[string]int{"bcast": 1, "allgather": 1, "reduce": 1, "reduce 0": 1, "reduce-scatter": 1, "allreduce": 2} {
				least := times * n * (hosts - 1)
				assert.Equal(t, least, costOf(t, c.hosts, algorithm.AnyOrder, collective, n).bytes, collective)
				if c.fixedTree > 0 {
					assert.LessOrEqual(t, float64(costOf(t, c.hosts, algorithm.FixedOrder, collective, n).bytes), c.fixedTree*float64(least), collective)
				}
			}
			most := (math.Log2(float64(hosts)) + 1) * float64(2*(hosts-1))
			assert.LessOrEqual(t, float64(costOf(t, c.hosts, algorithm.FixedOrder, "barrier", 0).messages), most)
			assert.LessOrEqual(t, float64(costOf(t, c.hosts, algorithm.FixedOrder, "allreduce", 8).messages), most)
			assert.Equal(t, hosts*(hosts-1), costOf(t, c.hosts, algorithm.FixedOrder, "alltoall", 8*c.hosts.Size()).messages)
		})
	}
}

// The formulas are those of docs/algorithms.md, for H hosts of K ranks.
func TestCostsAt4096Ranks(t *testing.T) {
	if raceEnabled || testing.Short() {
		t.Skip("it takes too much time and memory")
	}
	const H, logH, K, logK = 32, 5, 128, 7
	const wideSteps = (logH+1)/2 + (logK+2)/3
	const whole, long = 8 * H * K, 256 << 10
	for _, c := range []struct {
		name string
		n    int
		most cost
	}{
		{"barrier", 0, cost{messages: H * logH, steps: logH, rounds: 2}},
		{"bcast", 8, cost{messages: H - 1, hostBytes: 8 * 3 * logH / 2, steps: wideSteps}},
		{"reduce", 8, cost{messages: H - 1, hostBytes: 8, steps: logH + logK}},
		{"allreduce", 8, cost{messages: H * logH, hostBytes: 8 * logH, steps: logH, rounds: 3}},
		{"gather", whole, cost{messages: H - 1, hostBytes: whole / 2, steps: wideSteps}},
		{"scatter", whole, cost{messages: H - 1, hostBytes: whole, steps: wideSteps}},
		{"allgather", whole, cost{messages: H * (logH + 1), hostBytes: whole, steps: logH, rounds: 2}},
		{"alltoall", whole, cost{messages: H * (H - 1), hostBytes: K * whole, steps: 1, rounds: 2}},
		{"bcast", long, cost{messages: 4 * (H - 1), hostBytes: 2 * long, steps: 5, rounds: 4}},
		{"allreduce", long, cost{messages: 2 * H * logH, hostBytes: 2 * long, steps: 2 * logH, rounds: 7}},
	} {
		what, got := fmt.Sprint(c.name, " of ", c.n), costOf(t, dealt(H*K, H, K), algorithm.FixedOrder, c.name, c.n)
		t.Logf("%s: %+v", what, got)
		assert.LessOrEqual(t, got.messages, c.most.messages, what)
		assert.LessOrEqual(t, got.hostBytes, c.most.hostBytes, what)
		assert.LessOrEqual(t, got.steps, c.most.steps, what)
		assert.Equal(t, c.most.rounds, got.rounds, what)
	}
}
