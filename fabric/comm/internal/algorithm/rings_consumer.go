package algorithm

// A consumer's side of the [Rings].

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

// A Delivery is what a consumer finds of a producer's part in a hand-off.
type Delivery uint8

const (
	// Pending data has not been produced.
	Pending Delivery = iota
	// InSlot data is for [Rings.Take] to copy, from the slot or the pages that it names.
	InSlot
	// Diverted data is in the producer's next message.
	Diverted
	// Mismatched data is of another collective.
	Mismatched
)

// resumedLooks outlasts the time that a member takes to catch up, once it has a core.
const resumedLooks = cacheline.SpinLooks / 2

// ReachesSoon reports whether a producer has come to the next hand-off, which is the first of the collective with
// this number. It waits a moment for one that has resumed, since a yield would last until every other rank had had a turn.
func (r *Rings) ReachesSoon(rank int, seq uint64) bool {
	header, slot, round := &r.headers[rank], r.slot(rank), roundOf(collectiveWord(seq, 0))
	for looks := 0; roundOf(slot.flag.Load()) < round && header.diverted.Load() < r.handOff; looks++ {
		if looks == resumedLooks || header.resumed.Load() == 0 {
			return false
		}
		cacheline.Pause()
	}
	return true
}

// SetResumed tells the others whether this member has just got its core back. It is only a hint.
func (r *Rings) SetResumed(resumed bool) {
	var word uint64
	if resumed {
		word = 1
	}
	if own := &r.own.resumed; own.Load() != word { // a store takes the line from those who read it
		cacheline.StoreFlag(own, word)
	}
}

// BeginConsuming begins a consumer's hand-off, given the arguments of [Exchange.Consume].
func (r *Rings) BeginConsuming(producer int, seq uint64, tag int, buf []byte) {
	n := len(buf)
	if producer == Everyone {
		n /= len(r.headers)
	}
	r.missing, r.flag = r.Members(producer), collectiveWord(seq, tag)
	r.length = n
	if r.CacheHints {
		r.dataLines, r.prefetchedLines = polledLines(n), 0
		if r.dataLines == 0 && n > lineSize {
			r.prefetchedLines = slotLines(min(n, slotDataSize))
		}
	}
}

// Consuming reports whether a hand-off has begun, and has producers left to take.
func (r *Rings) Consuming() bool { return r.missing != 0 }

// Next returns the first of those producers, and what it has delivered.
func (r *Rings) Next() (rank int, _ Delivery) {
	rank = r.missing.first()
	return rank, r.delivery(rank)
}

// Part returns a producer's part of the buffer that [Exchange.Consume] was given.
func (r *Rings) Part(buf []byte, rank int) []byte {
	if len(buf) == r.length {
		return buf
	}
	return cell(buf, rank, r.length)
}

// Spin is Take for each producer in turn, given the whole buffer, and reports whether none is left. It stops
// at one whose data is not [InSlot] within a moment. Every instruction after the last look adds to the
// collective's latency, so this loop makes none of Next's distinctions.
func (r *Rings) Spin(buf []byte) bool {
	for r.missing != 0 {
		rank := r.missing.first()
		slot, part := r.slot(rank), r.Part(buf, rank)
		for looks := 0; slot.poll(r.dataLines) != r.flag; looks++ {
			if looks == cacheline.SpinLooks || looks == 0 && r.hasDiverted(rank) {
				return false
			}
			cacheline.Pause()
		}
		if !slot.hasLength(len(part)) {
			return false
		}
		data := r.handedOff(rank, slot, len(part))
		if r.borrowing {
			r.borrowed[rank] = data
			r.prefetchBorrowed(data)
		} else {
			cacheline.CopyApart(part, data)
		}
		r.pass(rank)
	}
	return true
}

// prefetchBorrowed follows the look that has found a flag. Data that is not copied would otherwise
// begin to cross between the cores only when the algorithm came to it.
func (r *Rings) prefetchBorrowed(data []byte) {
	if r.prefetchedLines > 0 {
		cacheline.Prefetch(uintptr(unsafe.Pointer(&data[0])), r.prefetchedLines)
	}
}

// hasDiverted reports whether a producer has diverted this hand-off, or a later one.
func (r *Rings) hasDiverted(rank int) bool { return r.headers[rank].diverted.Load() >= r.handOff }

func (r *Rings) delivery(rank int) Delivery {
	slot := r.slot(rank)
	flag := slot.poll(r.dataLines)
	if flag != r.flag && r.hasDiverted(rank) {
		// The producer has passed this hand-off, though perhaps only since its flag was read. If it
		// diverted it, the slot may hold a later one.
		flag = slot.flag.Load()
		if flag != r.flag {
			return Diverted
		}
	}
	switch {
	case flag == r.flag && slot.hasLength(r.length):
		return InSlot
	case roundOf(flag) >= roundOf(r.flag):
		return Mismatched
	}
	return Pending
}

// hasLength reports whether the data is as long as a consumer expects, given that the flag is right. The flag
// has only a hash of the length, and for short data it is all the check there is.
func (s *slot) hasLength(n int) bool { return n <= slotDataSize || int(s.extent().length) == n }

// Take copies to buf the data of the producer that Next has returned, and moves on from it. Buf
// is nil if that one has diverted the hand-off. The hand-off ends with the last producer.
//
// For [Member.borrow], it does not copy, and does not end the hand-off.
func (r *Rings) Take(buf []byte) {
	rank := r.missing.first()
	switch {
	case buf == nil:
		r.borrowed[rank] = nil
	case r.borrowing:
		r.borrowed[rank] = r.handedOff(rank, r.slot(rank), len(buf))
	default:
		cacheline.CopyApart(buf, r.handedOff(rank, r.slot(rank), len(buf)))
	}
	r.pass(rank)
}

// pass moves on from the first producer that is left.
func (r *Rings) pass(rank int) {
	r.passed[rank] = r.handOff
	r.missing &= r.missing - 1
	if r.missing == 0 && !r.borrowing {
		r.finishConsuming()
	}
}

func (r *Rings) finishConsuming() {
	cacheline.StoreFlag(&r.own.consumed, r.handOff)
	r.borrowing = false
	r.handOff++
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
