package algorithm

import (
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/cacheline"
)

// A Schedule is an algorithm's steps, recorded so that they can be taken without blocking, and
// by any goroutine. While it records, it is the member's [Exchange]. Its zero value is ready for
// [Schedule.Record], and it may be used again after [Schedule.Release].
type Schedule struct {
	stepper Stepper
	steps   []step
	next    int // the step to take

	buffers []*bufpool.Buffer // all the scratch that the steps use
	lent    int               // how many of those the algorithm has asked for

	// What it takes to record the algorithm again.
	member          *Member
	algorithm       func()
	segment         *Segment // of the member's host, or nil
	start           position
	elemSizesDiffer bool
}

// A Stepper takes a Schedule's steps, and waits for nothing. Its methods that [Exchange]
// has too are the same.
type Stepper interface {
	Send(to int, data []byte)
	Recv(from int, buf []byte)
	Combine(acc, in []byte)
	HasKernel() bool
	RunKernel(dst, lower, upper []byte)
	Failed() bool

	// TransfersFinished reports whether all that have been started have finished.
	TransfersFinished() bool

	// StartRound and TryEndRound are the two halves of RunRound. The second reports false
	// until the round is over.
	StartRound(data []byte)
	TryEndRound() bool

	// StartProducing and TryConsume are Produce and Consume, but leave any transfers under way. The
	// second reports false until it has found every producer's part.
	StartProducing(consumer int, data []byte)
	TryConsume(producer int, buf []byte) bool
}

type step struct {
	action   action
	peer     int
	dst, src []byte
	lower    *byte // a kernel's other operand, which is as long as src
}

type action uint8

const (
	sendData action = iota
	receiveData
	awaitTransfers
	copyData
	writeShared
	combineData
	runKernel
	startRound
	awaitRound
	checkElemSizes
	produce
	consume
)

// Record records an algorithm, which calls one of m's collectives, for x to take. If the first
// step starts a round, it is taken at once.
func (s *Schedule) Record(m *Member, x Stepper, algorithm func()) {
	s.member, s.stepper, s.algorithm, s.segment = m, x, algorithm, m.Segment
	if m.SpansHosts() {
		s.segment = m.hosts.local.Segment
	}
	if s.segment != nil {
		s.start = s.segment.position
	}
	s.next, s.elemSizesDiffer = 0, false
	s.record()
}

func (s *Schedule) record() {
	m, exchange := s.member, s.member.Exchange
	m.Exchange, m.recorded = s, true
	s.steps, s.lent = s.steps[:0], 0
	if s.segment != nil {
		s.segment.position, s.segment.recording = s.start, s
	}
	s.algorithm()
	if s.segment != nil {
		s.segment.recording = nil
	}
	m.Exchange, m.recorded = exchange, false
}

// Advance takes the steps that need no waiting, and reports whether it has taken the last.
func (s *Schedule) Advance() (done bool) {
	x := s.stepper
	for ; s.next < len(s.steps); s.next++ {
		if x.Failed() || !s.take(&s.steps[s.next], x) {
			return false
		}
	}
	return !x.Failed()
}

// take reports false if the step has to wait.
func (s *Schedule) take(step *step, x Stepper) bool {
	switch step.action {
	case sendData:
		x.Send(step.peer, step.src)
	case receiveData:
		x.Recv(step.peer, step.dst)
	case awaitTransfers:
		return x.TransfersFinished()
	case copyData:
		cacheline.Copy(step.dst, step.src)
	case writeShared:
		s.segment.write(step.dst, step.src)
	case combineData:
		x.Combine(step.dst, step.src)
	case runKernel:
		x.RunKernel(step.dst, unsafe.Slice(step.lower, len(step.src)), step.src)
	case startRound:
		x.StartRound(step.src)
	case awaitRound:
		return x.TryEndRound()
	case produce:
		x.StartProducing(step.peer, step.src)
	case consume:
		return x.TryConsume(step.peer, step.dst)
	case checkElemSizes:
		if !s.elemSizesDiffer && !s.segment.allHaveElemSize() {
			s.elemSizesDiffer = true
			s.record() // which gives the same steps and the same scratch up to this one
		}
	}
	return true
}

// AwaitsRound reports whether Advance has stopped at a round that is not over.
func (s *Schedule) AwaitsRound() bool { return s.isAt(awaitRound) }

// AwaitsProducer reports whether Advance has stopped at a hand-off.
func (s *Schedule) AwaitsProducer() bool { return s.isAt(consume) }

func (s *Schedule) isAt(a action) bool { return s.next < len(s.steps) && s.steps[s.next].action == a }

// Release lets go of the buffers, once no transfer is under way.
func (s *Schedule) Release() {
	for _, b := range s.buffers {
		b.Free()
	}
	clear(s.buffers)
	clear(s.steps)
	s.buffers, s.steps = s.buffers[:0], s.steps[:0]
}

// guessElemSizesAgree answers the one question that an algorithm asks of other members' data. If
// the answer proves wrong, the algorithm is recorded again.
func (s *Schedule) guessElemSizesAgree() bool {
	s.add(checkElemSizes, 0, nil, nil)
	return !s.elemSizesDiffer
}

// add appends a step, and returns it. It fills the step in place, which is faster than to build and copy it.
func (s *Schedule) add(a action, peer int, dst, src []byte) *step {
	n := len(s.steps)
	s.steps = slices.Grow(s.steps, 1)[:n+1]
	added := &s.steps[n]
	added.action, added.peer, added.dst, added.src = a, peer, dst, src
	return added
}

//revive:disable:exported // Exchange documents these.

func (s *Schedule) Send(to int, data []byte)  { s.add(sendData, to, nil, data) }
func (s *Schedule) Recv(from int, buf []byte) { s.add(receiveData, from, buf, nil) }
func (s *Schedule) Combine(acc, in []byte)    { s.add(combineData, 0, acc, in) }
func (s *Schedule) Failed() bool              { return false }

func (s *Schedule) HasKernel() bool { return s.stepper.HasKernel() }

func (s *Schedule) RunKernel(dst, lower, upper []byte) {
	s.add(runKernel, 0, dst, upper).lower = unsafe.SliceData(lower[:len(upper)])
}

func (s *Schedule) Wait() bool {
	s.add(awaitTransfers, 0, nil, nil)
	return true
}

func (s *Schedule) RecvAndWait(from int, buf []byte) bool {
	s.Recv(from, buf)
	return s.Wait()
}

func (s *Schedule) Copy(dst, src []byte) int {
	s.add(copyData, 0, dst, src)
	return min(len(dst), len(src))
}

func (s *Schedule) RunRound(data []byte) bool {
	s.add(startRound, 0, nil, data)
	if len(s.steps) == 1 && s.next == 0 && !s.stepper.Failed() {
		s.stepper.StartRound(data) // so that the rest is recorded while the data crosses between the cores
		s.next++
	}
	s.add(awaitRound, 0, nil, nil)
	return true
}

func (s *Schedule) Produce(consumer int, data []byte) bool {
	s.add(produce, consumer, nil, data)
	return s.Wait()
}

func (s *Schedule) Consume(producer int, buf []byte) bool {
	s.add(consume, producer, buf, nil)
	return s.Wait()
}

func (s *Schedule) Scratch(n int) []byte {
	if s.lent == len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	b := &s.buffers[s.lent]
	s.lent++
	if *b == nil || len((*b).Bytes) != n { // if it is there, it is from a wrong guess, and unused
		*b = bufpool.Get(n)
	}
	return (*b).Bytes[:n:n]
}
