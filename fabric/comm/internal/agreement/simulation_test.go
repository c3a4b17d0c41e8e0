package agreement

// A simulation of a team whose members make a few calls, each an Agree or a Shrink, as comm makes
// them. A seeded scheduler picks every step: a call, a delivery, or the news of a failure. A member
// may die between any two of its sends, and lose the last of those that it has made. A member
// hears of a failure only if it has tried to talk to that peer, and after any delay.

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

const votedFalse = FirstFreeFlag

// A path carries messages one way between two members.
type path struct {
	queue    []Message
	used     bool // either end has sent to the other
	cut      bool
	reported bool // the sender has been reported to the receiver as failed
}

// A process is a member, and the program that calls it.
type process struct {
	*Member
	dead      bool
	sendsLeft int // until it dies; negative for one that does not

	votes   []bool  // one for each call that it has made
	knew    [][]int // its view at each
	results []Value
}

// A fault is a planted bug.
type fault struct {
	shrinkIsNotUniform bool
	// tamper may change a message as it arrives, and reports whether the receiver acts on it.
	tamper func(receiver *Member, m *Message) bool
}

type simulation struct {
	rng      *rand.Rand
	fault    fault
	shrinks  []bool // for each call
	members  []*process
	paths    [][]path // by sender and receiver
	cutsDue  []int    // the steps at which two members lose their connection
	cutEnds  []int
	troubled bool // a member has died, or a connection been cut
	messages int
}

// newSimulation lets up to deaths members die, and up to cuts connections go.
func newSimulation(seed uint64, size, deaths, cuts int) *simulation {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{rng: rng, paths: make([][]path, size)}
	for range 1 + rng.IntN(3) {
		s.shrinks = append(s.shrinks, rng.IntN(2) == 0)
	}
	treeRadix := []int{2, 3, radix}[rng.IntN(3)]
	for rank := range size {
		s.paths[rank] = make([]path, size)
		m := New(rank, size, func(to int, m *Message) { s.send(rank, to, m) })
		m.radix = treeRadix
		m.build()
		s.members = append(s.members, &process{Member: m, sendsLeft: -1})
	}
	for range deaths {
		victim := s.members[s.likelyLeader()]
		victim.sendsLeft = rng.IntN((2*len(s.shrinks) + 2) * (len(victim.children) + 2))
	}
	for range cuts {
		s.cutsDue = append(s.cutsDue, rng.IntN(6*size*len(s.shrinks)))
	}
	return s
}

// likelyLeader favours the low ranks, which are the roots in turn.
func (s *simulation) likelyLeader() int { return s.rng.IntN(1 + s.rng.IntN(len(s.members))) }

func (s *simulation) send(from, to int, m *Message) {
	p := s.members[from]
	if p.sendsLeft == 0 && !p.dead {
		s.kill(from)
	}
	if p.dead {
		return
	}
	p.sendsLeft--
	s.messages++
	way := &s.paths[from][to]
	way.used, s.paths[to][from].used = true, true
	if !way.cut {
		way.queue = append(way.queue, Message{m.Kind, m.Number, slices.Clone(m.Failed), m.Value})
	}
}

func (s *simulation) kill(rank int) {
	s.members[rank].dead, s.troubled = true, true
	for to := range s.members {
		s.sever(rank, to)
	}
}

func (s *simulation) sever(from, to int) {
	way := &s.paths[from][to]
	way.queue, way.cut = way.queue[:s.rng.IntN(len(way.queue)+1)], true
}

// cut parts a member from one of its neighbours, or now and then from any member.
func (s *simulation) cut() {
	a, b := s.likelyLeader(), s.rng.IntN(len(s.members))
	if neighbours := slices.Collect(s.members[a].neighbours); len(neighbours) > 0 && s.rng.IntN(4) > 0 {
		b = neighbours[s.rng.IntN(len(neighbours))]
	}
	if a != b {
		s.sever(a, b)
		s.sever(b, a)
		s.paths[a][b].used, s.paths[b][a].used = true, true
		s.cutEnds, s.troubled = append(s.cutEnds, a, b), true
	}
}

// A step is a member's next call if from is none, and otherwise the next thing that it hears of from.
type step struct{ from, to int }

func (s *simulation) appendSteps(steps []step) []step {
	for to, p := range s.members {
		if p.dead {
			continue
		}
		if !p.Out() && !p.Busy() && len(p.votes) < len(s.shrinks) {
			steps = append(steps, step{none, to})
		}
		for from := range s.members {
			if way := &s.paths[from][to]; len(way.queue) > 0 || way.cut && way.used && !way.reported {
				steps = append(steps, step{from, to})
			}
		}
	}
	return steps
}

// run takes steps until there are none. One member is slow, so that its news comes very late.
func (s *simulation) run() {
	slow := s.rng.IntN(len(s.members))
	var steps []step
	for count := 0; ; count++ {
		if slices.Contains(s.cutsDue, count) {
			s.cut()
		}
		steps = s.appendSteps(steps[:0])
		if len(steps) == 0 {
			return
		}
		next := steps[s.rng.IntN(len(steps))]
		for tries := 0; tries < 4 && (next.from == slow || next.to == slow); tries++ {
			next = steps[s.rng.IntN(len(steps))]
		}
		s.take(next)
	}
}

func (s *simulation) take(next step) {
	p := s.members[next.to]
	if next.from == none {
		s.call(p)
	} else if way := &s.paths[next.from][next.to]; len(way.queue) == 0 {
		way.reported = true
		p.Fail(next.from)
	} else {
		m := &way.queue[0]
		way.queue = way.queue[1:]
		if s.fault.tamper == nil || s.fault.tamper(p.Member, m) {
			p.Receive(next.from, m)
		}
	}
	if !p.dead && !p.Out() && !p.Busy() && len(p.results) < len(p.votes) {
		p.results = append(p.results, p.Result())
	}
	if p.sendsLeft == 0 && !p.dead && s.rng.IntN(2) == 0 { // after it has returned, and not in its next send
		s.kill(next.to)
	}
}

func (s *simulation) call(p *process) {
	vote := s.rng.IntN(4*len(s.members)) > 0
	v := Value{Data: []byte{byte(p.rank)}}
	if !vote {
		v.Flags |= votedFalse
	}
	if s.shrinks[len(p.votes)] && !s.fault.shrinkIsNotUniform {
		v.Flags |= Uniform
	}
	p.votes, p.knew = append(p.votes, vote), append(p.knew, slices.Clone(p.Failed()))
	p.Start(v)
}

// check returns the first promise that the run has broken.
func (s *simulation) check() error {
	for _, p := range s.members {
		if p.Out() && !p.dead && !slices.Contains(s.cutEnds, p.rank) {
			return fmt.Errorf("rank %d is out, and has lost no connection", p.rank)
		}
		if !p.Out() && !p.dead && len(p.results) < len(s.shrinks) {
			return fmt.Errorf("rank %d hangs in call %d, waiting for %v", p.rank, len(p.results), p.Awaited())
		}
	}
	for call := range s.shrinks {
		for _, p := range s.members {
			if call >= len(p.results) {
				continue
			}
			if err := s.checkResult(call, p); err != nil {
				return fmt.Errorf("call %d on rank %d: %w", call, p.rank, err)
			}
		}
	}
	return nil
}

// together reports whether two members have survived on the same side of any partition.
func (*simulation) together(p, q *process) bool {
	return !p.dead && !q.dead && !p.Out() && !q.Out() && !p.hasFailed(q.rank) && !q.hasFailed(p.rank)
}

func (s *simulation) checkResult(call int, p *process) error {
	result := p.results[call]
	includes := func(rank int) bool { return slices.Contains(result.Data, byte(rank)) }
	var want Flags
	for _, q := range s.members {
		switch {
		case !includes(q.rank) && !s.troubled:
			return fmt.Errorf("%v lacks rank %d, though nothing has failed", result.Data, q.rank)
		case !includes(q.rank) && !p.hasFailed(q.rank):
			return fmt.Errorf("%v lacks rank %d, which does not count as failed", result.Data, q.rank)
		case !includes(q.rank):
			want |= Partial
			continue
		case call >= len(q.votes):
			return fmt.Errorf("%v has rank %d, which never called", result.Data, q.rank)
		case slices.ContainsFunc(q.knew[call], includes):
			return fmt.Errorf("%v has one of %v, which rank %d knew to have failed", result.Data, q.knew[call], q.rank)
		case !q.votes[call]:
			want |= votedFalse
		}
		// Only a partition lets two Shrinks differ, and no death makes one.
		mustMatch := s.together(p, q) || s.shrinks[call] && len(s.cutEnds) == 0
		if mustMatch && call < len(q.results) && !slices.Equal(result.Data, q.results[call].Data) {
			return fmt.Errorf("%v differs from rank %d's %v", result.Data, q.rank, q.results[call].Data)
		}
	}
	if got := result.Flags &^ Uniform; got != want || !slices.IsSorted(result.Data) || !includes(p.rank) {
		return fmt.Errorf("%v has flags %b, want %b, in order and with this rank", result.Data, got, want)
	}
	return nil
}
