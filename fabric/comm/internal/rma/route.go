package rma

// The members' fabrics may differ, as when one node has a dead port. So before they allocate a
// window, the members agree on what all of them can do.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/internal/host"
)

// An atomicSet has a bit for each [fabric.AtomicKind].
type atomicSet uint8

func (s atomicSet) has(kind fabric.AtomicKind) bool { return s&(1<<kind) != 0 }

// A hostDigest stands for a host. Zero stands for none.
type hostDigest uint64

// abilities are what a member, or every member, can do for one window.
type abilities struct {
	hasRMA   bool
	atomics  atomicSet  // those that are native on an element
	sharesOn hostDigest // where memory can be shared; it matters only with hasRMA
}

// isNative reports whether a window with these abilities uses the fabric's own operations.
// Their atomics are not atomic against the processor's, so it does for every member or for none.
func (a abilities) isNative() bool { return a.hasRMA && a.sharesOn == 0 }

// agreeLocked returns the abilities that the members have in common, or none if the collective
// has failed.
func (w *Window) agreeLocked(x *collective.Exchange) abilities {
	common := w.ownAbilitiesLocked(x)
	all := collective.AllgatherValue(x, common)
	if x.Failed() {
		return abilities{}
	}
	for _, theirs := range all {
		common.hasRMA = common.hasRMA && theirs.hasRMA
		common.atomics &= theirs.atomics
		if theirs.sharesOn != common.sharesOn {
			common.sharesOn = 0
		}
	}
	return common
}

func (w *Window) ownAbilitiesLocked(x *collective.Exchange) abilities {
	regions := w.regionsLocked()
	if regions == nil {
		return abilities{}
	}
	own := abilities{hasRMA: true}
	if w.elemSize == 4 || w.elemSize == 8 {
		for kind := fabric.AtomicAdd; kind <= fabric.AtomicCompareSwap; kind++ {
			if regions.Native(kind, w.elemSize) {
				own.atomics |= 1 << kind
			}
		}
	}
	if mapper := w.team.Worker().Mapper(); mapper != nil {
		x.WithoutLock(func() { own.sharesOn = trySharing(mapper) })
	}
	return own
}

// trySharing returns this host's digest if the mapper can share memory.
func trySharing(mapper fabric.Mapper) hostDigest {
	trial, err := mapper.Share(1)
	if err != nil {
		return 0
	}
	trial.Close()
	return hostDigest(host.Digest(host.ID()))
}
