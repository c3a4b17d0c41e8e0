package algorithm

// A shared segment is memory that all members of a team have mapped. They synchronize
// there in rounds, in which each member:
//
//  1. writes its slot, and then sets the slot's sequence flag to the round (Publish)
//  2. waits until every slot has that flag (RoundOver)
//  3. wakes the members that went to sleep during step 2 (TakeWakeUpRequests)
//
// So a round costs one transfer of a cache line between cores, or with more ranks than
// cores one turn on a core for each, where messages cost log P of those.
//
// Rounds alternate between two sets of slots. No member can publish round n+2 before all
// have published n+1, and by then they have finished reading round n. The memory holds:
//
//	wake-up requests   one word, with a bit for each member, padded to slotSize
//	slots              two sets, of one for each member
//	data buffers       two sets, of one for each member, for vectors that a slot cannot hold

import (
	"bytes"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

const (
	// MaxSegmentMembers is as many as the word of wake-up requests has bits for.
	MaxSegmentMembers = 64

	lineSize = 64
	slotSize = 512
	// maxBufferSize keeps what a member works on at once within its core's cache.
	maxBufferSize = 128 << 10

	// A sequence flag is the round's number, and in its low tagBits the collective's tag.
	tagBits = 24
)

// A slot is what one member publishes in one round. The first few numbers of its data share
// the flag's cache line.
type slot struct {
	flag atomic.Uint64
	data [slotSize - 8]byte
}

// A Segment is one member's view of the shared memory. One goroutine at a time uses it.
type Segment struct {
	rank, size int
	neighbours uint64 // a bit for each member that this one wakes

	// These point into the shared memory.
	wakeUpRequests *atomic.Uint64
	slots          []slot
	current        []slot // the set of the current round
	buffers        []byte

	flag       uint64  // the sequence flag of the current round
	arrived    int     // the slots before this one are known to have that flag
	bufferSize int     // of one data buffer
	bufferSet  int     // which set of data buffers holds the current piece
	elemSize   [8]byte // the element size for publishing, kept here so that it is not allocated
	fence      cacheline.Fence
}

// A RoundRunner runs the rounds of a [Segment]. It is the part that knows how to wait.
type RoundRunner interface {
	// RunRound publishes data in a new round, waits for the other members, and reports
	// whether the collective can go on.
	RunRound(data []byte) bool
}

// bufferSize keeps a member's part of the segment no larger than its limit on scratch.
func bufferSize(limit int) int { return min(limit/2-2*slotSize, maxBufferSize) &^ (lineSize - 1) }

// SegmentSize returns the bytes that a segment needs, given each member's
// [Member.ScratchLimit].
func SegmentSize(members, limit int) int { return slotSize + 2*members*(slotSize+bufferSize(limit)) }

// NewSegment returns a member's view of SegmentSize bytes, which start out zeroed and
// aligned for a word. The casts are sound because nothing there is a pointer.
func NewSegment(memory []byte, rank, members, limit int) *Segment {
	slotsEnd := slotSize + 2*members*slotSize
	return &Segment{
		rank: rank, size: members, neighbours: treeOf(members).neighbours(rank),
		wakeUpRequests: (*atomic.Uint64)(unsafe.Pointer(&memory[0])),
		slots:          unsafe.Slice((*slot)(unsafe.Pointer(&memory[slotSize:slotsEnd][0])), 2*members),
		buffers:        memory[slotsEnd:SegmentSize(members, limit)],
		bufferSize:     bufferSize(limit),
	}
}

func roundOf(flag uint64) uint64 { return flag >> tagBits }

// PrefetchSlot starts to take ownership of the cache line that Publish will write next.
func (s *Segment) PrefetchSlot() {
	set := int((roundOf(s.flag) + 1) % 2)
	cacheline.PrefetchForWrite(uintptr(unsafe.Pointer(&s.slots[set*s.size+s.rank])), 1)
}

// Publish starts a round of the collective with this tag, and puts data in our slot.
func (s *Segment) Publish(tag int, data []byte) {
	round := roundOf(s.flag) + 1
	s.flag, s.arrived = round<<tagBits|uint64(tag), 0
	s.current = s.slots[int(round%2)*s.size:][:s.size]
	own := &s.current[s.rank]
	copy(own.data[:], data)
	cacheline.StoreFlag(&own.flag, s.flag)
}

// RoundOver reports whether every member has published in this round, or one has done so
// with another tag. [Segment.MismatchedRank] then tells which of the two it is.
func (s *Segment) RoundOver() bool {
	for ; s.arrived < len(s.current); s.arrived++ {
		if s.arrived == s.rank {
			continue // reading our own flag could be a cache miss, since the others poll it
		}
		if flag := s.current[s.arrived].flag.Load(); flag != s.flag {
			return roundOf(flag) == roundOf(s.flag)
		}
	}
	return true
}

// MismatchedRank returns a member that is in another collective, and its tag, if a round
// that is over has one.
func (s *Segment) MismatchedRank() (rank, tag int, found bool) {
	if s.arrived == len(s.current) {
		return 0, 0, false
	}
	return s.arrived, int(s.current[s.arrived].flag.Load() % (1 << tagBits)), true
}

// MissingRanks returns the members that have not published in this round.
func (s *Segment) MissingRanks() (ranks []int) {
	for rank := range s.current {
		if roundOf(s.current[rank].flag.Load()) != roundOf(s.flag) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// allPublished reports whether every other member has published this same data, in a round
// that is complete.
func (s *Segment) allPublished(data []byte) bool {
	for rank := range s.current {
		if rank != s.rank && !bytes.HasPrefix(s.current[rank].data[:], data) {
			return false
		}
	}
	return true
}

// buffer returns a member's data buffer for the current piece.
func (s *Segment) buffer(rank int) []byte {
	return s.buffers[(s.bufferSet*s.size+rank)*s.bufferSize:][:s.bufferSize]
}

// RequestWakeUp asks to be woken by a member that finds the round over. The caller must
// check RoundOver once more before it sleeps.
func (s *Segment) RequestWakeUp() { s.wakeUpRequests.Or(1 << s.rank) }

// TakeWakeUpRequests is called when a round is over. It returns a bit for each member that
// the caller must wake, and clears those requests and the caller's own. A sleeper sets its
// bit and then reads the flags, and we do the reverse, so one of us sees the other.
//
// A member wakes only its neighbours in the reduction tree, to which it has connections
// already. They wake theirs in turn.
func (s *Segment) TakeWakeUpRequests() uint64 {
	ours := s.neighbours | 1<<s.rank
	s.fence.StoreLoad()
	if s.wakeUpRequests.Load()&ours == 0 {
		return 0
	}
	return s.wakeUpRequests.And(^ours) & s.neighbours
}
