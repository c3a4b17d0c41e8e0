package collective

// A team's members on one host get an [algorithm.Segment] if all of them can map it, whatever the
// fabric. Each host decides for itself. Setting one up costs about a millisecond, so any team but
// the world must first show that it will be used.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/internal/cacheline"
)

const (
	// usesBeforeSegment is the number of the collective that sets it up, among those that could use it.
	usesBeforeSegment = 8
	// worthASegment is the length of a collective that takes about as long, and so sets it up at once.
	worthASegment = 4 << 20
	// maxSegments bounds a rank's mappings. Further teams use messages.
	maxSegments = 64
)

type segmentState struct {
	uses    int // counted up to usesBeforeSegment
	mapping fabric.Mapping
}

// A segmentKey is how a host's first member tells the others of the memory that it has made.
type segmentKey struct {
	length int                  // of the key in bytes; zero if there is no memory
	limit  int                  // that member's cap on scratch, from which the memory's size and each piece's follow
	traits algorithm.HostTraits // as that member finds them
	bytes  [1024]byte
}

// A segmentVote is what each member finds once it has the key.
type segmentVote struct{ mapped, directPair bool }

func unanimously(acc, in []segmentVote) {
	for i, vote := range in {
		acc[i] = segmentVote{acc[i].mapped && vote.mapped, acc[i].directPair && vote.directPair}
	}
}

// countsTowardsSegment reports whether considerSegment must run before a collective.
func (s *teamState) countsTowardsSegment(p *Plan) bool {
	return s.segment.uses < usesBeforeSegment && definitions[p.Kind].usesSegment(p.Length)
}

// considerSegment runs before a collective that could use a segment, at the same point on
// every member.
func (x *Exchange) considerSegment(length int) {
	s := x.state
	s.segment.uses++
	if s.team.IsWorld() || length >= worthASegment {
		s.segment.uses = usesBeforeSegment
	}
	if s.segment.uses == usesBeforeSegment && x.onHost != nil && x.onHost.Size <= algorithm.MaxSegmentMembers &&
		s.team.Job().CollectivesMayShare() {
		x.setUpSegment()
	}
}

// setUpSegment gives this host's members a segment if all of them can map it. One that may not
// share memory takes part too, since the others cannot know that.
func (x *Exchange) setUpSegment() {
	s, m := x.state, x.onHost
	mapper := s.team.Job().HostMemory()
	ringsStart := algorithm.SegmentSize(m.Size, m.ScratchLimit)
	size := ringsStart + m.RingsSize()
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
				key.length, key.limit = copy(key.bytes[:], shared.Key()), m.ScratchLimit
				key.traits = algorithm.HostTraits{Crowded: s.team.Job().IsOversubscribed(), Overwrites: cacheline.CopyOverwrites()}
			}
		}
	}
	// This allreduce keeps the first member's key. Unlike a broadcast, it shows every member a mismatch.
	allreduceOnHost(x, &key, func(_, _ []segmentKey) {})
	if !x.Failed() && key.length > 0 {
		if m.Rank > 0 && canMap && key.limit == m.ScratchLimit {
			x.WithoutLock(func() { mapping, err = mapper.Map(x.ctx, key.bytes[:min(key.length, len(key.bytes))]) })
		}
		all := segmentVote{
			mapped:     err == nil && mapping != nil && len(mapping.Bytes()) >= size,
			directPair: m.Size == 2 && s.team.RecvsDirectlyLocked(s.rankOnHost(1-m.Rank)),
		}
		allreduceOnHost(x, &all, unanimously)
		if !x.Failed() && all.mapped {
			key.traits.DirectPair = all.directPair
			s.feature.segments++
			s.segment.mapping = mapping
			x.segment = algorithm.NewSegment(mapping.Bytes(), m.Rank, m.Size, m.ScratchLimit)
			x.segment.CacheHints = s.team.Job().Settings().CacheHints
			x.segment.HostTraits = key.traits
			m.Segment = x.segment
			if size > ringsStart {
				m.Rings = algorithm.NewRings(mapping.Bytes()[ringsStart:], m.Rank, m.Size)
				m.Rings.CacheHints = x.segment.CacheHints
			}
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
		s.segment.mapping, s.exchange.segment, s.exchange.onHost.Segment = nil, nil, nil
		s.exchange.onHost.Rings = nil
		s.feature.segments--
	}
}
