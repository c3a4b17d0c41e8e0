package collective

// A team whose members can all map one piece of memory gets an [algorithm.Segment], in
// which its barriers and allreduces then run. Setting one up costs about a millisecond,
// so any team but the world must first show that it will be used.

import (
	"math/bits"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

const (
	// usesBeforeSegment is the number of the barrier or allreduce that sets it up.
	usesBeforeSegment = 8
	// maxSegments bounds a rank's mappings. Further teams use messages.
	maxSegments = 64
)

type segmentState struct {
	uses    int // counted up to usesBeforeSegment
	mapping fabric.Mapping
}

// A segmentKey is how rank 0 tells the others of the memory that it has made.
type segmentKey struct {
	length int // of the key in bytes; zero if there is no memory
	size   int // of the memory, which follows from rank 0's cap on scratch
	bytes  [1024]byte
}

// considerSegment runs before a collective that could use a segment, at the same point on
// every member. A checked job has none, so that under Local the race detector sees every
// transfer.
func (x *Exchange) considerSegment() {
	s, size := x.state, x.Member.Size
	s.segment.uses++
	if s.team.IsWorld() {
		s.segment.uses = usesBeforeSegment
	}
	if s.segment.uses == usesBeforeSegment && !s.checked && size > 1 && size <= algorithm.MaxSegmentMembers {
		x.setUpSegment()
	}
}

// setUpSegment gives the team a segment if every member can map it. A member whose fabric has
// no Mapper takes part too, since the others' fabrics may have one.
func (x *Exchange) setUpSegment() {
	s, m := x.state, &x.Member
	mapper := s.worker.Mapper()
	size := algorithm.SegmentSize(m.Size, m.ScratchLimit)
	canMap := mapper != nil && s.feature.segments < maxSegments && s.keepsScratch
	var (
		key     segmentKey
		mapping fabric.Mapping
		err     error
	)
	if m.Rank == 0 && canMap {
		var shared fabric.Shared
		x.WithoutLock(func() { shared, err = mapper.Share(size) })
		if err == nil {
			defer x.WithoutLock(shared.Seal)
			mapping = shared
			if len(shared.Key()) <= len(key.bytes) {
				key.length, key.size = copy(key.bytes[:], shared.Key()), size
			}
		}
	}
	// This allreduce keeps rank 0's key. Unlike a broadcast, it shows every member a mismatch.
	allreduceValue(x, &key, func(_, _ []segmentKey) {})
	if !x.Failed() && key.length > 0 {
		if m.Rank > 0 && canMap && key.size == size {
			x.WithoutLock(func() { mapping, err = mapper.Map(x.ctx, key.bytes[:min(key.length, len(key.bytes))]) })
		}
		allMapped := err == nil && mapping != nil && len(mapping.Bytes()) >= size
		allreduceValue(x, &allMapped, func(acc, in []bool) { acc[0] = acc[0] && in[0] })
		if !x.Failed() && allMapped {
			s.feature.segments++
			s.segment.mapping = mapping
			m.Segment, m.RoundRunner = algorithm.NewSegment(mapping.Bytes(), m.Rank, m.Size, m.ScratchLimit), x
			s.team.Job().Logger().Debug("collectives use shared memory", "team", s.team)
			return
		}
	}
	if mapping != nil {
		x.WithoutLock(mapping.Close)
	}
}

// unmapSegment is for a team that has ended. A collective that is still running may be
// using the memory with the lock released, and calls this again as it ends.
func (s *teamState) unmapSegment() {
	if s.segment.mapping != nil && s.exchange.ctx == nil {
		s.segment.mapping.Close()
		s.segment.mapping, s.exchange.Member.Segment = nil, nil
		s.feature.segments--
	}
}

// RunRound implements [algorithm.RoundRunner]. A member that has gone to sleep is woken by
// a ping, since a rank sleeps on its fabric.
func (x *Exchange) RunRound(data []byte) bool {
	if x.err != nil {
		return false
	}
	segment, w := x.Member.Segment, x.state.worker
	segment.Publish(x.tag, data)
	w.FlushDeferred()
	if !segment.RoundOver() && !x.awaitRound() {
		return false
	}
	for sleepers := segment.TakeWakeUpRequests(); sleepers != 0; sleepers &= sleepers - 1 {
		w.Ping(x.state.team.JobRank(bits.TrailingZeros64(sleepers)))
	}
	if rank, tag, found := segment.MismatchedRank(); found {
		x.Abort(x.mismatch(rank, tag, ""))
	}
	return x.err == nil
}

// awaitRound waits for the other members, and reports whether the collective goes on.
func (x *Exchange) awaitRound() bool {
	segment, t, w := x.Member.Segment, x.state.team, x.state.worker
	done := func() bool {
		// A member that has failed ends the wait even if it had published, since it may
		// have been the one to wake this rank.
		failure, over := t.CheckAliveLocked(core.AnySource), segment.RoundOver()
		if failure != nil && !over {
			x.Abort(failure)
		}
		return over || x.err != nil
	}
	beforeSleep := func() bool {
		segment.RequestWakeUp()
		// No member can start the next collective before this round is over. So a message
		// that has come meanwhile is from a member that is in a different one.
		m, found := w.Probe(t.From(core.AnySource, core.AnyTag, x.channel))
		if found && !segment.RoundOver() {
			sender, _ := t.RankOf(m.Peer)
			x.Abort(x.mismatch(sender, m.Tag, ""))
		}
		return done()
	}
	if err := w.WaitOutside(x.ctx, done, beforeSleep, x.awaited); err != nil {
		x.Abort(w.Explain(err, x.awaited()))
	}
	return x.err == nil
}
