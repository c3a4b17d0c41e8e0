package algorithm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/placement"
)

// A stepper says no the first time that it is asked whether something has finished, and
// waits the second time.
type stepper struct {
	*port
	asked bool
	data  []byte
}

func (s *stepper) isAskedAgain() bool {
	s.asked = !s.asked
	return !s.asked
}

func (s *stepper) TransfersFinished() bool { return s.isAskedAgain() && s.Wait() }
func (s *stepper) StartRound(data []byte)  { s.data = data }
func (s *stepper) TryEndRound() bool       { return s.isAskedAgain() && s.RunRound(s.data) }

func (s *stepper) StartProducing(consumer int, data []byte) { s.Produce(consumer, data) }

func (s *stepper) TryConsume(producer int, buf []byte) bool {
	return s.isAskedAgain() && s.Consume(producer, buf)
}

// call runs one collective, directly or as a Schedule.
func (tm team) call(m *algorithm.Member, collective func()) {
	if tm.scheduled>>(m.Rank%8)&1 == 0 {
		collective()
		return
	}
	var schedule algorithm.Schedule
	x := &stepper{port: m.Exchange.(*port)}
	schedule.Record(m, x, collective)
	for done := false; !done && !x.Failed(); {
		done = schedule.Advance()
	}
	schedule.Release()
}

// The members find out in the first round, and take messages. The next collective shows
// whether they have left the segment in step.
func TestASchedulesMembersWhoseElementsDiffer(t *testing.T) {
	const n = 2048
	for _, hosts := range []*placement.Map{placement.OneHost(5), dealt(8, 2, 4), dealt(9, 3, 3)} {
		for _, scheduled := range []uint8{0b0110, 0xff} {
			tm := team{size: hosts.Size(), limit: 100 << 10, elem: 8, combine: fingerprint, hosts: hosts, shares: everyHost, scheduled: scheduled}
			want := onTree(tm.size, n)
			ports := tm.run(t, "allreduce", func(m *algorithm.Member) (_, _ []byte) {
				first, second := junk(n), junk(n)
				if m.Rank == 2 {
					m.ElemSize = 16
				}
				tm.call(m, func() { m.Allreduce(first, input(m.Rank, n)) })
				m.ElemSize = 8
				tm.call(m, func() { m.Allreduce(second, input(m.Rank, n)) })
				return append(first, second...), append(want[:n:n], want...)
			})
			require.Positive(t, ports[2].messages)
		}
	}
}
