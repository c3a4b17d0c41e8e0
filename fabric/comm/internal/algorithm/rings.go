package algorithm

// The rings of a small team on one host carry short data one way. In a hand-off, each member is
// either a producer, which writes the next slot of its own ring, or a consumer, which reads those of
// the producers that it needs. Unlike in a round, nobody waits for anyone else.
//
//	producer                             consumer
//	writes its slot, then its flag   →   copies the slot out
//	                                 ←   publishes how many hand-offs it has finished
//
// A slot's flag is its producer's collectiveWord, so a collective has fewer hand-offs than a ring
// has slots.
//
// A producer whose next slot is still to be read diverts the hand-off: it says so in the shared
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
	// minRingScratch is a limit on scratch that leaves room for a ring beside the data buffers.
	minRingScratch = 4 * maxBufferSize

	// roomLooks is how often a producer looks for a slot to be read before it diverts, which takes
	// a few microseconds. Messages cost a consumer more than slots do, so one that had fallen behind
	// a producer that never paused would stay behind.
	roomLooks = 1 << 12
)

// A ringHeader is what a member publishes besides its slots. Its parts change at different times,
// and so have their own pairs of cache lines.
type ringHeader struct {
	consumed atomic.Uint64 // the last hand-off that it has finished as a consumer
	_        [2*lineSize - 8]byte
	diverted atomic.Uint64 // the last one that it has diverted
	_        [2*lineSize - 8]byte
	lengths  [ringSlots]atomic.Uint64 // of the data in its slots, for the text of a mismatch
}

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
	// CacheHints lets the member prefetch.
	CacheHints bool

	rank   int
	others MemberSet

	// These point into the shared memory.
	headers []ringHeader
	sets    [ringSlots][]slot // each has a slot of every member

	handOff uint64 // the current one, or the next; the first is 1
	uses    [ringSlots]slotUse
	passed  [maxRingMembers]uint64 // a hand-off that each member is known to have finished
	stalled [maxRingMembers]uint64 // one more than passed, when this member last gave up waiting

	flag      uint64    // what a consumer expects
	dataLines int       // of each slot, for poll
	missing   MemberSet // the producers that it has yet to take

	fence cacheline.Fence
}

// A slotUse is the last hand-off in one of this member's slots.
type slotUse struct {
	handOff   uint64
	consumers MemberSet
}

// RingsSize returns the bytes that the team's rings need, or 0 if it is to have none.
func (m *Member) RingsSize() int {
	if m.level != wholeTeamOnHost || m.Size > maxRingMembers || m.ScratchLimit < minRingScratch {
		return 0
	}
	return m.Size * (int(unsafe.Sizeof(ringHeader{})) + ringSlots*slotSize)
}

// NewRings returns a member's view of RingsSize bytes, which start out zeroed and aligned for a
// word. The casts are sound because nothing there is a pointer.
func NewRings(memory []byte, rank, members int) *Rings {
	r := &Rings{rank: rank, others: (1<<members - 1) &^ (1 << rank), handOff: 1}
	r.headers = unsafe.Slice((*ringHeader)(unsafe.Pointer(&memory[0])), members)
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

// PrefetchSlot starts to take ownership of the cache lines that Produce will write, if it is
// given n bytes that fit.
func (r *Rings) PrefetchSlot(n int) {
	switch first := uintptr(unsafe.Pointer(r.slot(r.rank))); {
	case !r.CacheHints:
	case skipsFlagLine(n):
		cacheline.PrefetchForWrite(first+lineSize, (n+lineSize-1)/lineSize)
	default:
		cacheline.PrefetchForWrite(first, slotLines(n))
	}
}

// skipsFlagLine reports whether n bytes begin on a slot's second line. A consumer that polls the first
// would take it back while long data was being copied, and so make it cross twice.
func skipsFlagLine(n int) bool { return 8*lineSize < n && n <= afterFlagLine }

// handedOff returns where a ring's slot holds n bytes.
func (s *slot) handedOff(n int) []byte {
	if skipsFlagLine(n) {
		return s.data[slotDataSize-afterFlagLine:]
	}
	return s.data[:]
}

// Produce is a producer's hand-off, in the collective with this number and tag. If it reports false
// it has diverted it, and the caller must send the data to each consumer. Either way the caller must
// then wake those that sleep.
func (r *Rings) Produce(consumer int, seq uint64, tag int, data []byte) (inSlot bool) {
	own, use := &r.headers[r.rank], &r.uses[r.handOff%ringSlots]
	inSlot = r.isRead(use)
	if inSlot {
		slot := r.slot(r.rank)
		cacheline.StoreFlag(&own.lengths[r.handOff%ringSlots], uint64(len(data)))
		copy(slot.handedOff(len(data)), data)
		cacheline.StoreFlag(&slot.flag, collectiveWord(seq, tag))
		*use = slotUse{r.handOff, r.Members(consumer)}
	} else {
		cacheline.StoreFlag(&own.diverted, r.handOff)
	}
	r.handOff++
	r.fence.StoreLoad()
	return inSlot
}

// isRead reports whether all the consumers of a slot have finished with it.
func (r *Rings) isRead(use *slotUse) bool {
	for rank := range use.consumers.All {
		if r.passed[rank] < use.handOff && !r.awaitConsumer(rank, use.handOff) {
			return false
		}
	}
	return true
}

// awaitConsumer waits a moment for a member to finish a hand-off, and reports whether it has. It
// does not wait for one that has finished none since it last waited in vain.
func (r *Rings) awaitConsumer(rank int, handOff uint64) bool {
	for range roomLooks {
		consumed := r.headers[rank].consumed.Load()
		r.passed[rank] = max(r.passed[rank], consumed)
		if consumed >= handOff {
			return true
		}
		if r.stalled[rank] == r.passed[rank]+1 {
			return false
		}
	}
	r.stalled[rank] = r.passed[rank] + 1
	return false
}

// A Delivery is what a consumer finds of a producer's part in a hand-off.
type Delivery uint8

const (
	// Pending data has not been produced.
	Pending Delivery = iota
	// InSlot data is for [Rings.Take] to copy.
	InSlot
	// Diverted data is in the producer's next message.
	Diverted
	// Mismatched data is of another collective.
	Mismatched
)

// BeginConsuming begins a consumer's hand-off, of n bytes from each producer.
func (r *Rings) BeginConsuming(producer int, seq uint64, tag, n int) {
	r.missing, r.flag = r.Members(producer), collectiveWord(seq, tag)
	if r.CacheHints {
		r.dataLines = polledLines(n)
	}
}

// Consuming reports whether a hand-off has begun, and has producers left to take.
func (r *Rings) Consuming() bool { return r.missing != 0 }

// Next returns the first of those producers, and what it has delivered.
func (r *Rings) Next() (rank int, _ Delivery) {
	rank = r.missing.first()
	return rank, r.delivery(rank)
}

// Spin watches a pending producer's slot for a moment, and reports whether the data has come there.
func (r *Rings) Spin(rank int) bool {
	slot := r.slot(rank)
	for range cacheline.SpinLooks {
		cacheline.Pause()
		if slot.poll(r.dataLines) == r.flag {
			return true
		}
	}
	return false
}

func (r *Rings) delivery(rank int) Delivery {
	slot := r.slot(rank)
	flag := slot.poll(r.dataLines)
	if flag == r.flag {
		return InSlot
	}
	if r.headers[rank].diverted.Load() >= r.handOff {
		// The producer has passed this hand-off, though perhaps only since its flag was read. If it
		// diverted it, the slot may hold a later one.
		if slot.flag.Load() == r.flag {
			return InSlot
		}
		return Diverted
	}
	if roundOf(flag) >= roundOf(r.flag) {
		return Mismatched
	}
	return Pending
}

// Take copies to buf the slot of the producer that Next has returned, and moves on from it. Buf
// is nil if that one has diverted the hand-off. The hand-off ends with the last producer.
func (r *Rings) Take(buf []byte) {
	rank := r.missing.first()
	copy(buf, r.slot(rank).handedOff(len(buf)))
	r.passed[rank] = r.handOff
	r.missing &= r.missing - 1
	if r.missing == 0 {
		cacheline.StoreFlag(&r.headers[r.rank].consumed, r.handOff)
		r.handOff++
	}
}

// Awaited yields the producers that are left and have delivered nothing.
func (r *Rings) Awaited(yield func(int) bool) {
	for rank := range r.missing.All {
		if r.IsAwaited(rank) && !yield(rank) {
			return
		}
	}
}

// IsAwaited reports whether a producer that is left has delivered nothing.
func (r *Rings) IsAwaited(rank int) bool { return r.delivery(rank) == Pending }

// Produced returns the tag and the length of what a producer has in its slot for this hand-off.
func (r *Rings) Produced(rank int) (tag, length int) {
	return int(r.slot(rank).flag.Load() % mixedTags), int(r.headers[rank].lengths[r.handOff%ringSlots].Load())
}

// FindMismatch returns a member that has produced in the team's collective number seq with another
// tag. It is for a member that is about to sleep in that one, whatever it waits for.
func (r *Rings) FindMismatch(seq uint64, ownTag int) (rank, tag int, found bool) {
	own := collectiveWord(seq, ownTag)
	for _, set := range r.sets {
		for rank := range r.others.All {
			if flag := set[rank].flag.Load(); flag != own && roundOf(flag) == roundOf(own) {
				return rank, int(flag % mixedTags), true
			}
		}
	}
	return 0, 0, false
}
