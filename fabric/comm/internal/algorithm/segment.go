package algorithm

// A board is memory that all members of a team share. They meet there in rounds:
//
//	each writes its card, and then stamps it with the round
//	each waits until every card has that stamp
//
// So a round costs one crossing between cores, and with more ranks than cores one
// turn for each, where messages cost a logarithm of that. Rounds use two sets of
// cards in turn. Nobody can stamp round n+2 before all have stamped n+1, and by
// then they have finished reading round n.

import (
	"bytes"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

const (
	// MaxSegmentMembers is as many as one word has bits for.
	MaxSegmentMembers = 64

	lineSize = 64
	cardSize = 512
	// maxTray keeps what a member works on at once within its core's cache.
	maxTray = 128 << 10

	tagBits = 24
)

// A card is what one member shows in one round. A few numbers share the line of
// its stamp.
type card struct {
	stamp atomic.Uint64 // the round, and below it the collective's tag
	data  [cardSize - 8]byte
}

// A Segment is one member's view of the memory.
type Segment struct {
	rank, size int
	sleepers   *atomic.Uint64 // a bit for each member that must be woken
	neighbours uint64
	cards      []card // both sets
	trays      []byte // two sets too, for long vectors
	tray       int    // the size of one

	stamp   uint64 // of the current round
	current []card
	seen    int     // the cards before this one have the stamp
	pieces  int     // how many times the trays have been used
	elem    [8]byte // the size of an element, as a card shows it
	fence   cacheline.Fence
}

// traySize keeps a member's share of the board no larger than its limit on scratch.
func traySize(limit int) int { return min(limit/2-2*cardSize, maxTray) &^ (lineSize - 1) }

// SegmentSize returns the memory for a board, given each member's [Member.ScratchLimit].
func SegmentSize(members, limit int) int { return cardSize + 2*members*(cardSize+traySize(limit)) }

// NewSegment returns a member's view of SegmentSize bytes, which start out zeroed and
// aligned for a word. The casts are sound because nothing there is a pointer.
func NewSegment(memory []byte, rank, members, limit int) *Segment {
	trays := cardSize + 2*members*cardSize
	return &Segment{
		rank: rank, size: members, neighbours: treeOf(members).neighbours(rank),
		sleepers: (*atomic.Uint64)(unsafe.Pointer(&memory[0])),
		cards:    unsafe.Slice((*card)(unsafe.Pointer(&memory[cardSize:trays][0])), 2*members),
		trays:    memory[trays:SegmentSize(members, limit)],
		tray:     traySize(limit),
	}
}

// PrefetchSlot starts to take the line of the card that Publish will write next.
func (b *Segment) PrefetchSlot() {
	cacheline.PrefetchForWrite(uintptr(unsafe.Pointer(&b.cards[int((b.stamp>>tagBits+1)%2)*b.size+b.rank])), 1)
}

// Publish starts a round of the collective with this tag, and puts data on the card.
func (b *Segment) Publish(tag int, data []byte) {
	round := b.stamp>>tagBits + 1
	b.stamp, b.seen = round<<tagBits|uint64(tag), 0
	b.current = b.cards[int(round%2)*b.size:][:b.size]
	mine := &b.current[b.rank]
	copy(mine.data[:], data)
	cacheline.StoreFlag(&mine.stamp, b.stamp)
}

// RoundOver reports whether the round is complete, or never will be because of a
// [Segment.MismatchedRank].
func (b *Segment) RoundOver() bool {
	for ; b.seen < len(b.current); b.seen++ {
		if b.seen == b.rank {
			continue // a reader may have taken our line away
		}
		if s := b.current[b.seen].stamp.Load(); s != b.stamp {
			return s>>tagBits == b.stamp>>tagBits
		}
	}
	return true
}

// MismatchedRank returns a member that is in another collective, and its tag, if a
// settled round has one.
func (b *Segment) MismatchedRank() (rank, tag int, found bool) {
	if b.seen == len(b.current) {
		return 0, 0, false
	}
	return b.seen, int(b.current[b.seen].stamp.Load() % (1 << tagBits)), true
}

// MissingRanks returns the members that have not come to the round.
func (b *Segment) MissingRanks() (ranks []int) {
	for rank := range b.current {
		if b.current[rank].stamp.Load()>>tagBits != b.stamp>>tagBits {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// unanimous reports whether the others have shown data too, in a complete round.
func (b *Segment) unanimous(data []byte) bool {
	for rank := range b.current {
		if rank != b.rank && !bytes.HasPrefix(b.current[rank].data[:], data) {
			return false
		}
	}
	return true
}

// trayOf returns a member's tray for the current piece.
func (b *Segment) trayOf(rank int) []byte { return b.trays[(b.pieces%2*b.size+rank)*b.tray:][:b.tray] }

// RequestWakeUp asks to be woken by a member that finds the round settled. The caller
// looks once more before it sleeps.
func (b *Segment) RequestWakeUp() { b.sleepers.Or(1 << b.rank) }

// TakeWakeUpRequests follows a settled round, and returns a bit for each member that the
// caller must wake. A sleeper sets its bit and then reads the stamps, and we do
// the reverse, so one of us sees the other.
//
// A member wakes only its neighbours in the tree, who do the same in their turn.
// It has connections to those already.
func (b *Segment) TakeWakeUpRequests() uint64 {
	ours := b.neighbours | 1<<b.rank
	if b.fence.StoreLoad(); b.sleepers.Load()&ours == 0 {
		return 0
	}
	return b.sleepers.And(^ours) & b.neighbours
}
