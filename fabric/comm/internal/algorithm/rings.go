package algorithm

// The rings of a small team on one host carry short data one way. In a hand-off, each member is
// either a producer, which writes the next slot of its own ring, or a consumer, which reads those of
// the producers that it needs. Unlike in a round, nobody waits for anyone else.
//
//	producer                             consumer
//	writes its slot, then its flag   →   copies the slot out, or borrows it
//	                                 ←   publishes how many hand-offs it has finished
//
// A slot's flag is its producer's collectiveWord, so a collective has fewer hand-offs than a ring
// has slots. Data that is too long for a slot goes in the producer's next few pages, and the slot says which.
//
// A producer whose next slot or pages are still to be read diverts the hand-off: it says so in the shared
// memory, and sends the data as messages. So it runs as far ahead as messages alone would let it.

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

const (
	// Everyone stands for all the other members, as the producers or the consumers of a hand-off.
	Everyone = -1

	// maxRingMembers bounds the peers that a root reads from, wakes, or diverts to.
	maxRingMembers = 16
	ringSlots      = 16
	// afterFlagLine is how much a slot holds in the lines that follow its flag's.
	afterFlagLine = slotSize - lineSize
	// A producer has ringPages pages. Data that would run past the last begins at the first.
	ringPages = 16
	// maxHandOff lets a producer be at least three hand-offs ahead.
	maxHandOff = ringPages * pageSize / 4
	// minRingScratch is a limit on scratch that leaves room for a ring beside the data buffers.
	minRingScratch = 4 * maxBufferSize
)

// A ringHeader is what a member publishes besides its slots. Its parts change at different times,
// and so have their own pairs of cache lines. But resumed is beside diverted, since a consumer reads both at once.
type ringHeader struct {
	consumed atomic.Uint64 // the last hand-off that it has finished as a consumer
	_        [2*lineSize - 8]byte
	diverted atomic.Uint64 // the last one that it has diverted
	resumed  atomic.Uint64 // 1 if it has got a crowded core back, and has not begun to wait again
	_        [2*lineSize - 16]byte
	lengths  [ringSlots]atomic.Uint64 // of the data in its slots, for the text of a mismatch
}

// longData is a member's pages.
type longData [ringPages * pageSize]byte

// An extent is where long data lies in its producer's pages.
type extent struct{ start, length uint32 }

// extent is what a slot holds in place of such data.
func (s *slot) extent() *extent { return (*extent)(unsafe.Pointer(&s.data)) }

// A MemberSet has a bit for each member.
type MemberSet uint32

func (s MemberSet) first() int { return bits.TrailingZeros32(uint32(s)) }

// All yields the members in order.
func (s MemberSet) All(yield func(int) bool) {
	for ; s != 0 && yield(s.first()); s &= s - 1 {
	}
}

// Rings is one member's view of its team's rings. One goroutine at a time uses it.
type Rings struct {
	// CacheHints lets the member prefetch, and use streaming stores.
	CacheHints bool

	rank   int
	others MemberSet

	// These point into the shared memory.
	headers []ringHeader
	own     *ringHeader
	sets    [ringSlots][]slot // each has a slot of every member
	pages   []longData

	handOff  uint64 // the current one, or the next; the first is 1
	uses     [ringSlots]use
	pageUses [ringPages]use
	nextPage uint
	passed   [maxRingMembers]uint64 // a hand-off that each member is known to have finished
	stalled  [maxRingMembers]uint64 // one more than passed, when this member last gave up waiting

	flag      uint64    // what a consumer expects
	length    int       // of each producer's data
	dataLines int       // of each slot, for poll
	missing   MemberSet // the producers that it has yet to take

	// These are valid from [Member.borrow] until giveBack.
	borrowing       bool                   // Take leaves the data where it is
	borrowed        [maxRingMembers][]byte // each producer's data in its ring, or nil if that one has diverted
	prefetchedLines int                    // how much of each to prefetch; zero if poll has fetched it

	fence  cacheline.Fence
	writer cacheline.Writer // of the pages
}

// A use is the last hand-off in one of this member's slots or pages.
type use struct {
	handOff   uint64
	consumers MemberSet
}

// RingsSize returns the bytes that the team's rings need, or 0 if it is to have none.
func (m *Member) RingsSize() int {
	if m.level != wholeTeamOnHost || m.Size > maxRingMembers || m.ScratchLimit < minRingScratch {
		return 0
	}
	return m.Size * (int(unsafe.Sizeof(ringHeader{})) + ringSlots*slotSize + len(longData{}))
}

// NewRings returns a member's view of RingsSize bytes, which start out zeroed and aligned for a
// word. The casts are sound because nothing there is a pointer.
func NewRings(memory []byte, rank, members int) *Rings {
	r := &Rings{rank: rank, others: (1<<members - 1) &^ (1 << rank), handOff: 1}
	r.pages = unsafe.Slice((*longData)(unsafe.Pointer(&memory[0])), members)
	memory = memory[members*len(longData{}):]
	r.headers = unsafe.Slice((*ringHeader)(unsafe.Pointer(&memory[0])), members)
	r.own = &r.headers[rank]
	memory = memory[members*int(unsafe.Sizeof(ringHeader{})):]
	for i := range r.sets {
		r.sets[i] = unsafe.Slice((*slot)(unsafe.Pointer(&cell(memory, i, members*slotSize)[0])), members)
	}
	return r
}

// Members returns the set of one member, or of those that Everyone stands for.
func (r *Rings) Members(member int) MemberSet {
	if member == Everyone {
		return r.others
	}
	return 1 << uint(member)
}

func (r *Rings) slot(rank int) *slot { return &r.sets[r.handOff%ringSlots][rank] }

// skipsFlagLine reports whether n bytes begin on a slot's second line. A consumer that polls the first
// would take it back while long data was being copied, and so make it cross twice.
func skipsFlagLine(n int) bool { return 8*lineSize < n && n <= afterFlagLine }

// payload returns where a hand-off of n bytes lies in a slot that can hold them.
func (s *slot) payload(n int) []byte {
	if skipsFlagLine(n) {
		return s.data[slotDataSize-afterFlagLine:][:n]
	}
	return s.data[:n]
}

// handedOff returns a producer's n bytes for the current hand-off, given its slot.
func (r *Rings) handedOff(rank int, s *slot, n int) []byte {
	if n > slotDataSize {
		start := min(int(s.extent().start), len(longData{})-n) // in bounds even if the producer's data was short
		return r.pages[rank][start:][:n]
	}
	return s.payload(n)
}
