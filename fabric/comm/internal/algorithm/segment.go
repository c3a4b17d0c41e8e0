package algorithm

// A shared segment is memory that all of a team's members on one host have mapped. They
// synchronize there in rounds, in which each member:
//
//  1. writes its slot, and then sets the slot's sequence flag to the round (Publish)
//  2. waits until every slot has that flag (RoundOver)
//  3. wakes the members that went to sleep during step 2 (TakeWakeUpRequests)
//
// So a round costs one transfer of a cache line between cores, or with more ranks than
// cores one turn on a core for each, where messages cost log P of those.
//
// Above maxFlatMembers a round has two levels, so that no member polls more slots than that. The
// members form groups. The last of a group to arrive sums up its slots in the group's slot, and
// step 2 waits for those.
//
// Rounds alternate between two sets of slots. No member can publish round n+2 before all
// have published n+1, and by then they have finished reading round n. The memory holds:
//
//	wake-up requests   a bit for each member, padded to slotSize
//	arrival counts     a cache line for each group
//	sleepers' calls    a word for each member, which names the collective that it last slept in
//	slots              two sets, of one for each member and then one for each group
//	data buffers       two sets, of one for each member, for data that a slot cannot hold

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

const (
	// MaxSegmentMembers is as many as one cache line of wake-up requests has bits for.
	MaxSegmentMembers = 8 * lineSize
	maxFlatMembers    = 64
	groupSize         = 32

	lineSize     = 64
	pageSize     = 4 << 10
	slotSize     = 1<<10 + 2*lineSize // so that 1 KiB fits after the flag
	slotDataSize = slotSize - 8
	// maxBufferSize keeps what a member works on at once within its core's cache.
	maxBufferSize = 128 << 10

	// A sequence flag is the round's number, above the collective's tag. A group's flag has
	// mixedTags set if its members' tags differ.
	mixedTags  = 1 << 24
	roundShift = 25
)

// A slot is what one member publishes in one round. The first few numbers of its data share
// the flag's cache line.
type slot struct {
	flag atomic.Uint64
	data [slotDataSize]byte
}

// poll returns the flag, and prefetches so many lines after the flag's.
func (s *slot) poll(dataLines int) uint64 {
	if dataLines > 0 {
		cacheline.Prefetch(uintptr(unsafe.Pointer(s))+lineSize, dataLines)
	}
	return s.flag.Load()
}

// polledLines returns the argument of poll for a slot that is to hold n bytes.
func polledLines(n int) int { return cacheline.PolledWithFlag(slotLines(n) - 1) }

// A header is the start of the shared memory.
type header struct {
	wakeUpRequests [MaxSegmentMembers / 64]atomic.Uint64
	_              [slotSize - lineSize]byte
	arrivals       [MaxSegmentMembers / groupSize]struct {
		atomic.Uint64
		_ [lineSize - 8]byte
	}
	sleptIn [MaxSegmentMembers]atomic.Uint64 // a collective's sequence number, above its tag
}

// HostTraits affect the choice of algorithm, and so must be the same on all of a segment's members.
type HostTraits struct {
	// Crowded says that the members share cores, so that each round costs every one a turn.
	Crowded bool
	// Overwrites is [cacheline.CopyOverwrites]. Two copies through the segment are then faster than the one
	// copy of a long message, which the kernel makes a page at a time.
	Overwrites bool
	// DirectPair says that there are two members, and that their messages go through shared memory too. One
	// then costs little more than its copies, so long data can be pipelined as several.
	DirectPair bool
}

// A Segment is one member's view of the shared memory. One goroutine at a time uses it.
type Segment struct {
	// CacheHints lets the member prefetch, and use streaming stores.
	CacheHints bool
	HostTraits

	rank, size int
	wakes      []uint64 // a bit for this member, and for each that it wakes

	// These point into the shared memory.
	header   *header
	sets     [2][]slot
	nextSlot uintptr // this member's in the next round
	current  []slot  // the members' slots of the current round
	polled   []slot  // those that end the round: current, or the groups'
	buffers  []byte

	flag       uint64  // the sequence flag of the current round
	arrived    int     // the polled slots before this one are known to have that flag
	unpolled   int     // this member's slot among the polled, or -1
	dataLines  int     // of a slot in the current round, for poll
	bufferSize int     // of one data buffer
	written    int     // bytes, since TakeWritten
	elemSize   [8]byte // the element size for publishing, kept here so that it is not allocated
	fence      cacheline.Fence
	writer     cacheline.Writer // of the data buffers

	position
	recording *Schedule // nil unless one is recording an algorithm
}

// A position is how far the algorithms have come in a segment. While one is recorded, that is
// ahead of the current round.
type position struct {
	rounds    uint64
	bufferSet int // which set of data buffers holds the current piece
}

// round runs the segment's next round.
func (m *Member) round(data []byte) bool {
	m.Segment.rounds++
	return m.RunRound(data)
}

// bufferSize keeps a member's part of the segment about as small as its limit on scratch.
func bufferSize(limit int) int { return min(limit/2-2*slotSize, maxBufferSize) &^ (lineSize - 1) }

func slotsInSet(members int) int {
	if members <= maxFlatMembers {
		return members
	}
	return members + (members+groupSize-1)/groupSize
}

const headerSize = int(unsafe.Sizeof(header{}))

// SegmentSize returns the bytes that a segment needs, given each member's
// [Member.ScratchLimit]. They are whole pages, so that any rings that follow are aligned.
func SegmentSize(members, limit int) int {
	size := headerSize + 2*slotsInSet(members)*slotSize + 2*members*bufferSize(limit)
	return (size + pageSize - 1) &^ (pageSize - 1)
}

// NewSegment returns a member's view of SegmentSize bytes, which start out zeroed and
// aligned for a word. The casts are sound because nothing there is a pointer.
func NewSegment(memory []byte, rank, members, limit int) *Segment {
	inSet := slotsInSet(members)
	slotsEnd := headerSize + 2*inSet*slotSize
	slots := unsafe.Slice((*slot)(unsafe.Pointer(&memory[headerSize:slotsEnd][0])), 2*inSet)
	s := &Segment{
		rank: rank, size: members, wakes: make([]uint64, (members+63)/64), unpolled: -1,
		header:     (*header)(unsafe.Pointer(&memory[0])),
		sets:       [2][]slot{slots[:inSet], slots[inSet:]},
		buffers:    memory[slotsEnd:SegmentSize(members, limit)],
		bufferSize: bufferSize(limit),
	}
	s.nextSlot = uintptr(unsafe.Pointer(&s.slotsOf(1)[rank]))
	if members <= maxFlatMembers {
		s.unpolled = rank // reading our own flag could be a cache miss, since the others poll it
	}
	for _, member := range append(treeOf(members).neighbours(rank), rank) {
		s.wakes[member/64] |= 1 << (member % 64)
	}
	return s
}

func roundOf(flag uint64) uint64 { return flag >> roundShift }

func (s *Segment) slotsOf(round uint64) []slot { return s.sets[round%2] }

// PrefetchSlot starts to take ownership of the cache lines that Publish will write next, if it is
// given n bytes.
func (s *Segment) PrefetchSlot(n int) {
	if n > slotDataSize {
		n = 0
	}
	if s.CacheHints {
		cacheline.PrefetchForWrite(s.nextSlot, slotLines(n))
	}
}

// slotLines returns how many cache lines of a slot its flag and n bytes take.
func slotLines(n int) int { return int(uint(slotSize-slotDataSize+n+lineSize-1) / lineSize) }

// Publish starts a round of the collective with this tag, and puts data in our slot.
func (s *Segment) Publish(tag int, data []byte) {
	round := roundOf(s.flag) + 1
	s.flag, s.arrived, s.dataLines = round<<roundShift|uint64(tag), 0, 0
	set := s.slotsOf(round)
	s.current, s.polled = set[:s.size], set
	own := &set[s.rank]
	if len(data) > 0 {
		s.written += copy(own.data[:], data)
		if s.CacheHints {
			s.dataLines = polledLines(len(data))
		}
	}
	cacheline.StoreFlag(&own.flag, s.flag)
	s.nextSlot = uintptr(unsafe.Pointer(&s.slotsOf(round + 1)[s.rank]))
	if s.size > maxFlatMembers {
		s.polled = set[s.size:]
		s.arriveInGroup(len(data) > 0)
	}
}

// arriveInGroup publishes the group's slot, if this member is the last. It holds the
// members' common first word, for allHaveElemSize, or zero if they differ.
func (s *Segment) arriveInGroup(hasData bool) {
	group := s.rank / groupSize
	members := s.current[group*groupSize : min((group+1)*groupSize, s.size)]
	if s.header.arrivals[group].Add(1)%uint64(len(members)) != 0 {
		return
	}
	flag, word := s.flag, [8]byte(s.current[s.rank].data[:])
	for i := range members {
		if members[i].flag.Load() != s.flag {
			flag |= mixedTags
		}
		if hasData && [8]byte(members[i].data[:]) != word {
			word = [8]byte{}
		}
	}
	copy(s.polled[group].data[:], word[:])
	cacheline.StoreFlag(&s.polled[group].flag, flag)
}

// RoundOver reports whether every member has published in this round, or one has done so
// with another tag. [Segment.MismatchedRank] then tells which of the two it is.
func (s *Segment) RoundOver() bool {
	for ; s.arrived < len(s.polled); s.arrived++ {
		if s.arrived == s.unpolled {
			continue
		}
		if flag := s.polled[s.arrived].poll(s.dataLines); flag != s.flag {
			return roundOf(flag) == roundOf(s.flag)
		}
	}
	return true
}

// MismatchedRank returns a member that is in another collective, and its tag, if a round
// that is over has one.
func (s *Segment) MismatchedRank() (rank, tag int, found bool) {
	if s.arrived == len(s.polled) {
		return 0, 0, false
	}
	for rank = range s.current {
		if flag := s.current[rank].flag.Load(); flag != s.flag && roundOf(flag) == roundOf(s.flag) {
			return rank, int(flag % mixedTags), true
		}
	}
	return 0, 0, false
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

// elemSizeWord returns the data to publish for allHaveElemSize.
func (s *Segment) elemSizeWord(size int) []byte {
	binary.NativeEndian.PutUint64(s.elemSize[:], uint64(size))
	return s.elemSize[:]
}

// allHaveElemSize reports whether every member has published the same elemSizeWord, in a round
// that is complete.
func (s *Segment) allHaveElemSize() bool {
	if s.recording != nil {
		return s.recording.guessElemSizesAgree()
	}
	for i := range s.polled {
		if i != s.unpolled && !bytes.HasPrefix(s.polled[i].data[:], s.elemSize[:]) {
			return false
		}
	}
	return true
}

// nextPiece moves on to the other set of data buffers, and reports whether the member may write
// there. Each piece takes a round, so all have finished with that set, unless a round has failed.
func (m *Member) nextPiece() bool {
	m.Segment.bufferSet ^= 1
	return !m.Failed()
}

// allBuffers returns the data buffers for the current piece, as one.
func (s *Segment) allBuffers() []byte { return cell(s.buffers, s.bufferSet, s.size*s.bufferSize) }

// buffer returns a member's data buffer for the current piece.
func (s *Segment) buffer(rank int) []byte {
	return cell(s.buffers, s.bufferSet*s.size+rank, s.bufferSize)
}

// writeShared copies data into the shared memory.
func (m *Member) writeShared(dst, data []byte) {
	if s := m.Segment; s.recording != nil {
		s.recording.add(writeShared, 0, dst, data)
	} else {
		s.write(dst, data)
	}
}

func (s *Segment) write(dst, data []byte) {
	if s.CacheHints {
		s.written += s.writer.Copy(dst, data)
	} else {
		s.written += cacheline.Copy(dst, data)
	}
}

// TakeWritten returns how many bytes this member has put in the segment since the last call.
func (s *Segment) TakeWritten() (n int) {
	n, s.written = s.written, 0
	return n
}

// NoteSleep is for a member that is about to sleep in the team's collective number seq, whatever
// it waits for. It must then look at that once more.
func (s *Segment) NoteSleep(seq uint64, tag int) {
	s.header.sleptIn[s.rank].Store(collectiveWord(seq, tag))
}

// collectiveWord names a member's call of the team's collective number seq.
func collectiveWord(seq uint64, tag int) uint64 { return (seq+1)<<roundShift | uint64(tag) }

// SleepersIn yields the other members that have slept in the team's collective number seq.
func (s *Segment) SleepersIn(seq uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rank := range s.size {
			if s.header.sleptIn[rank].Load()>>roundShift == seq+1 && rank != s.rank && !yield(rank) {
				return
			}
		}
	}
}

// CompareSleepers follows NoteSleep, and returns a member that has slept in that collective with
// another tag. Each stores its word and then reads the others', so the second of two such members
// finds the first.
func (s *Segment) CompareSleepers(seq uint64, ownTag int) (rank, tag int, found bool) {
	own := collectiveWord(seq, ownTag)
	for rank = range s.size {
		if word := s.header.sleptIn[rank].Load(); word != own && word>>roundShift == own>>roundShift {
			return rank, int(word % mixedTags), true
		}
	}
	return 0, 0, false
}

// RequestWakeUp asks to be woken by a member that finds the round over. The caller must
// check RoundOver once more before it sleeps.
func (s *Segment) RequestWakeUp() { s.header.wakeUpRequests[s.rank/64].Or(1 << (s.rank % 64)) }

// TakeWakeUpRequests is for a round that is over. It yields each member that the caller must
// wake, and clears those requests and the caller's own. A sleeper sets its bit and then reads the
// flags, and we do the reverse, so one of us sees the other.
//
// A member wakes only its neighbours in the reduction tree, to which it has connections
// already. They wake theirs in turn.
func (s *Segment) TakeWakeUpRequests() iter.Seq[int] {
	return func(yield func(int) bool) {
		s.fence.StoreLoad()
		for i, ours := range s.wakes {
			requests := &s.header.wakeUpRequests[i]
			if requests.Load()&ours == 0 {
				continue
			}
			for taken := requests.And(^ours) & ours; taken != 0; taken &= taken - 1 {
				if rank := 64*i + bits.TrailingZeros64(taken); rank != s.rank && !yield(rank) {
					return
				}
			}
		}
	}
}
