package collective

// The hand-offs of a team's [algorithm.Rings], and how a consumer waits for one.

import (
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/host"
)

// Produce implements [algorithm.Exchange].
func (x *Exchange) Produce(consumer int, data []byte) bool {
	x.StartProducing(consumer, data)
	return x.Wait()
}

// StartProducing implements [algorithm.Stepper].
func (x *Exchange) StartProducing(consumer int, data []byte) {
	s, rings := x.state, x.Member.Rings
	if s.team.CheckAliveLocked(core.AnySource) != nil {
		for rank := range rings.Members(consumer).All {
			x.Abort(s.team.CheckAliveLocked(rank))
		}
	}
	if x.err != nil {
		return
	}
	if rings.Produce(consumer, x.seq, x.tag, data) {
		s.worker.Counters.Bytes += int64(len(data))
	} else {
		for rank := range rings.Members(consumer).All {
			x.Send(rank, data)
		}
	}
	s.handOffTags += uint64(x.tag)

	// A member that sleeps in this collective waits for the data, or else has a mismatch to find.
	for rank := range x.segment.SleepersIn(x.seq) {
		s.worker.Ping(s.team.JobRank(rank))
	}
}

// onlyProduces reports whether this member's whole part in a collective is one hand-off of its buffer. [Run] then
// need not have the algorithm work that out, while the consumers wait.
func (x *Exchange) onlyProduces(p *Plan) bool {
	produces := toRoot
	if p.Root == x.Member.Rank {
		produces = fromRoot
	}
	return definitions[p.Kind].flow == produces && x.Member.HandsOff(p.Length)
}

// maxYieldsToRoot, with the one yield of takeDelivered, bounds how long a member goes without a poll.
// The root may depend on that poll.
const maxYieldsToRoot = 3

// mayYieldToRoot reports whether a collective would begin by waiting for the root's slot, and the caller is
// to yield its core first. [Run] does that itself, because after a switch of process the processor mispredicts
// the return from every function that was under way.
func (x *Exchange) mayYieldToRoot(p *Plan) bool {
	m, handedOff := &x.Member, p.Length
	switch definitions[p.Kind].flow {
	case fromRoot:
	case blocksFromRoot:
		handedOff *= m.Size
	default:
		return false
	}
	return p.Root != m.Rank && m.FitsRingSlot(handedOff) && !m.Rings.ReachesSoon(p.Root, x.seq) && x.state.worker.MayYieldAlone()
}

// Consume implements [algorithm.Exchange].
func (x *Exchange) Consume(producer int, buf []byte) bool {
	if x.err != nil {
		return false
	}
	rings := x.Member.Rings
	x.beginConsuming(producer, buf)
	if x.state.worker.MaySpinAlone() && rings.Spin(buf) {
		return true // with no need to Wait: Spin starts no transfer, and no send is deferred
	}
	for !x.takeDelivered(buf, true) {
		rings.SetResumed(false)
		if x.err != nil || !x.awaitInSegment(awaitsProducer, x.producerIsSettled) {
			return false
		}
	}
	return x.Wait()
}

// TryConsume implements [algorithm.Stepper].
func (x *Exchange) TryConsume(producer int, buf []byte) bool {
	if !x.Member.Rings.Consuming() {
		x.beginConsuming(producer, buf)
	}
	return x.takeDelivered(buf, false)
}

func (x *Exchange) beginConsuming(producer int, buf []byte) {
	x.Member.Rings.BeginConsuming(producer, x.seq, x.tag, buf)
	x.state.handOffTags += uint64(x.tag)
}

// takeDelivered takes what the producers have delivered, and reports whether that is all. A blocking
// collective on a crowded host gives each producer a turn first.
func (x *Exchange) takeDelivered(buf []byte, blocking bool) bool {
	rings := x.Member.Rings
	for rings.Consuming() {
		rank, delivery := rings.Next()
		if delivery == algorithm.Pending && blocking && x.state.worker.MayYieldAlone() {
			host.Yield()
			_, delivery = rings.Next()
		}
		switch part := rings.Part(buf, rank); delivery {
		case algorithm.Pending:
			x.Abort(x.checkProducersAlive())
			return false
		case algorithm.Mismatched:
			tag, length := rings.Produced(rank)
			x.Abort(x.mismatch(rank, tag, x.lengthsDiffer(len(part), rank, length)))
			return false
		case algorithm.Diverted:
			x.Recv(rank, part)
			rings.Take(nil)
		case algorithm.InSlot:
			rings.Take(part)
		}
	}
	return true
}

// producerIsSettled reports whether TryConsume has something to do, or the collective has failed.
func (x *Exchange) producerIsSettled() bool {
	_, delivery := x.Member.Rings.Next()
	return delivery != algorithm.Pending || x.err != nil || x.checkProducersAlive() != nil
}

// checkProducersAlive returns the failure of a producer that has not delivered, or nil.
func (x *Exchange) checkProducersAlive() error {
	t := x.state.team
	if t.CheckAliveLocked(core.AnySource) == nil {
		return nil
	}
	for rank := range x.Member.Rings.Awaited {
		if err := t.CheckAliveLocked(rank); err != nil {
			return err
		}
	}
	return nil
}

// checkProducersMessages is for a consumer that waits. A producer sends nothing before it has
// delivered, so a message from one that has not is of a different collective.
func (x *Exchange) checkProducersMessages() error {
	s, rings := x.state, x.Member.Rings
	for rank := range rings.Awaited {
		m, found := s.worker.Probe(s.team.From(rank, core.AnyTag, x.channel))
		if found && rings.IsAwaited(rank) {
			return x.mismatch(rank, m.Tag, "")
		}
	}
	return nil
}
