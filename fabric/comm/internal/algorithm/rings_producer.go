package algorithm

// A producer's side of the [Rings].

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/cacheline"
)

// roomLooks is how often a producer looks for a slot to be read before it diverts, which takes
// a few microseconds. Messages cost a consumer more than slots do, so one that had fallen behind
// a producer that never paused would stay behind.
const roomLooks = 1 << 12

// PrefetchSlot starts to take ownership of the lines of the slot that Produce will write, if it is
// given n bytes.
func (r *Rings) PrefetchSlot(n int) {
	switch {
	case n > slotDataSize:
		n = 0
	case skipsFlagLine(n):
		n += slotDataSize - afterFlagLine
	}
	if r.CacheHints {
		cacheline.PrefetchForWrite(uintptr(unsafe.Pointer(r.slot(r.rank))), slotLines(n))
	}
}

// Produce is a producer's hand-off, in the collective with this number and tag. If it reports false
// it has diverted it, and the caller must send the data to each consumer. Either way the caller must
// then wake those that sleep.
func (r *Rings) Produce(consumer int, seq uint64, tag int, data []byte) (inSlot bool) {
	slot, flag, index := r.slot(r.rank), collectiveWord(seq, tag), r.handOff%ringSlots
	switch {
	case !r.isRead(r.uses[index]):
	case len(data) > slotDataSize:
		inSlot = r.tryWritePages(data, use{r.handOff, r.Members(consumer)})
	default:
		cacheline.CopyApart(slot.payload(len(data)), data)
		inSlot = true
	}
	if inSlot {
		cacheline.StoreFlag(&r.own.lengths[index], uint64(len(data)))
		cacheline.StoreFlag(&slot.flag, flag)
		r.uses[index] = use{r.handOff, r.Members(consumer)}
	} else {
		cacheline.StoreFlag(&r.own.diverted, r.handOff)
	}
	r.handOff++
	r.fence.StoreLoad()
	return inSlot
}

// tryWritePages copies data to the next pages, and puts their extent in the slot, unless one is still to be read.
func (r *Rings) tryWritePages(data []byte, current use) bool {
	first, count := r.nextPage, uint(len(data)+pageSize-1)/pageSize
	if first+count > ringPages {
		first = 0
	}
	uses := r.pageUses[first:][:count]
	for _, last := range uses {
		if !r.isRead(last) {
			return false
		}
	}
	if place := r.pages[r.rank][first*pageSize:]; r.CacheHints {
		r.writer.Copy(place, data)
	} else {
		cacheline.Copy(place, data)
	}
	*r.slot(r.rank).extent() = extent{uint32(first * pageSize), uint32(len(data))}
	for i := range uses {
		uses[i] = current
	}
	r.nextPage = first + count
	return true
}

// isRead reports whether all the consumers of a slot or a page have finished with it.
func (r *Rings) isRead(last use) bool {
	for left := last.consumers; left != 0; left &= left - 1 { // All would take twice as long
		if rank := left.first(); r.passed[rank] < last.handOff && !r.awaitConsumer(rank, last.handOff) {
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
