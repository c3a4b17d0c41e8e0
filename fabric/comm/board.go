package comm

// A team whose members can all map one piece of memory gets a [algorithm.Segment], on
// which its barriers and allreduces then run. Setting one up costs about a
// millisecond, so any team but the world must first show that it will be used.

import (
	"math/bits"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
)

const (
	// boardAfter is how many barriers and allreduces earn a team its board.
	boardAfter = 8
	// maxBoards bounds a rank's mappings. Further teams use messages.
	maxBoards = 64
)

type boardState struct {
	uses    int // until boardAfter
	mapping fabric.Mapping
	busy    bool // a collective may be using the memory, with the lock released
}

// A boardKey is rank 0's offer.
type boardKey struct {
	length int // zero if there is none
	size   int // which follows its cap on scratch
	bytes  [1024]byte
}

// considerBoard runs before a barrier or allreduce, at the same point on every
// member. A checked job has none, so that under Local the race detector sees all.
func (x *exchange) considerBoard() {
	t, b := x.team, &x.team.collectives.board
	if b.uses++; t == t.job.world {
		b.uses = boardAfter
	}
	mapper, ok := t.job.backEnd.(fabric.Mapper)
	if ok && b.uses == boardAfter && !t.job.settings.Check && t.Size() > 1 && t.Size() <= algorithm.MaxSegmentMembers {
		op, elem := x.combiner, x.member.ElemSize
		x.setUpBoard(mapper)
		x.reduceWith(op, elem)
	}
}

func (x *exchange) setUpBoard(mapper fabric.Mapper) {
	t, j := x.team, x.team.job
	size, room := algorithm.SegmentSize(t.Size(), x.member.ScratchLimit), j.boards < maxBoards && t.collectives.keepsScratch
	var (
		key     boardKey
		mapping fabric.Mapping
		err     error
	)
	if t.rank == 0 && room {
		var shared fabric.Shared
		if x.withoutLock(func() { shared, err = mapper.Share(size) }); err == nil {
			defer x.withoutLock(shared.Seal)
			if mapping = shared; len(shared.Key()) <= len(key.bytes) {
				key.length, key.size = copy(key.bytes[:], shared.Key()), size
			}
		}
	}
	// An allreduce, unlike a broadcast, shows every member a mismatch.
	if allreduce(x, &key, func(_, _ []boardKey) {}) && key.length > 0 {
		if t.rank > 0 && room && key.size == size {
			x.withoutLock(func() { mapping, err = mapper.Map(x.ctx, key.bytes[:min(key.length, len(key.bytes))]) })
		}
		all := err == nil && mapping != nil && len(mapping.Bytes()) >= size
		if allreduce(x, &all, And) && all {
			j.boards++
			t.collectives.board.mapping = mapping
			x.member.Segment, x.member.RoundRunner = algorithm.NewSegment(mapping.Bytes(), t.rank, t.Size(), x.member.ScratchLimit), x
			j.logger.Debug("collectives use shared memory", "team", t)
			return
		}
	}
	if mapping != nil {
		x.withoutLock(mapping.Close)
	}
}

// dropBoard unmaps a closed team's board, unless a collective is still to do so.
func (t *Team) dropBoard() {
	if c := &t.collectives; c.board.mapping != nil && !c.board.busy {
		c.board.mapping.Close()
		c.board.mapping, c.exchange.member.Segment = nil, nil
		t.job.boards--
	}
}

// RunRound implements [algorithm.RoundRunner]. A member that has gone to sleep is woken by a
// notice, since that is what its fabric sleeps on.
func (x *exchange) RunRound(data []byte) bool {
	if x.err != nil {
		return false
	}
	t, b := x.team, x.member.Segment
	j := t.job
	b.Publish(x.tag, data)
	if j.driver.FlushDeferred(); !b.RoundOver() {
		done := func() bool {
			// A dead member fails the round even if it had come, since it may have
			// been the one to wake us.
			dead, settled := t.dead, b.RoundOver()
			if dead != nil && !settled {
				x.abort(dead)
			}
			return settled || x.err != nil
		}
		doze := func() bool {
			b.RequestWakeUp()
			// Nobody can have gone on to the next collective while we wait.
			m, found := j.fabric.Probe(t.from(AnySource, AnyTag, x.channel))
			if found && !b.RoundOver() {
				x.abort(x.mismatch(t.statusOf(m.Envelope, 0).Source, m.Tag, ""))
			}
			return done()
		}
		if err := j.driver.WaitOutside(x.ctx, done, doze, x.awaited); err != nil {
			x.abort(j.explain(err, x.awaited()))
		}
		if x.err != nil {
			return false
		}
	}
	for sleepers := b.TakeWakeUpRequests(); sleepers != 0; sleepers &= sleepers - 1 {
		j.notify(t.members.JobRank(bits.TrailingZeros64(sleepers)), noticeHello, notice{}, nil, 0)
	}
	if rank, tag, found := b.MismatchedRank(); found {
		x.abort(x.mismatch(rank, tag, ""))
	}
	return x.err == nil
}
