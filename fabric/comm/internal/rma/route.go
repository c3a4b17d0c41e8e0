package rma

// The members' fabrics may differ, as when one node has a dead port. So before they allocate a
// window, the members agree on what all of them can do.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
)

// An atomicSet has a bit for each [fabric.AtomicKind].
type atomicSet uint8

func (s atomicSet) has(kind fabric.AtomicKind) bool { return s&(1<<kind) != 0 }

// abilities are what a member can do for one window.
type abilities struct {
	host     uint64
	canShare bool // memory, with the other members of its host
	hasRMA   bool
	atomics  atomicSet // those that are native on an element
}

// commonNative reports whether the members use the fabric's own operations, and returns the atomics
// that all of them have. Those are not atomic against the processor's, so all members do or none.
func commonNative(entries []entry) (atomics atomicSet, ok bool) {
	atomics = entries[0].atomics
	allShare := true
	for _, e := range entries {
		if !e.hasRMA {
			return 0, false
		}
		atomics &= e.atomics
		allShare = allShare && e.canShare && e.host == entries[0].host
	}
	return atomics, !allShare
}

func (w *Window) ownAbilitiesLocked(x *collective.Exchange) abilities {
	mapper, regions := w.team.Worker().Mapper(), w.regionsLocked()
	own := abilities{host: w.team.Job().Host(), canShare: mapper != nil, hasRMA: regions != nil}
	if !own.hasRMA {
		return own
	}
	if w.elemSize == 4 || w.elemSize == 8 {
		for kind := fabric.AtomicAdd; kind <= fabric.AtomicCompareSwap; kind++ {
			if regions.Native(kind, w.elemSize) {
				own.atomics |= 1 << kind
			}
		}
	}
	if own.canShare { // it would be too late to turn to the fabric's operations afterwards
		x.WithoutLock(func() { own.canShare = trySharing(mapper) })
	}
	return own
}

// trySharing reports whether the mapper can share memory.
func trySharing(mapper fabric.Mapper) bool {
	trial, err := mapper.Share(1)
	if err == nil {
		trial.Close()
	}
	return err == nil
}
