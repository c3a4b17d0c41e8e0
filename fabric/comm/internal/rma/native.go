package rma

// One-sided access by the fabric's own operations; nativeupdate.go has more. An atomic that any member's
// fabric lacks is built from compare-and-swap. Elements for which one lacks that
// too, and floating-point numbers, are updated by messages, while their puts and
// gets stay native. A flush then covers both routes.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/word"
)

type nativeState struct {
	region  fabric.Region         // empty for a member with no elements
	keys    [][]byte              // by member
	remotes map[int]fabric.Remote // by member, attached on first use
	atomics atomicSet             // those that every member can do on an element
}

func (w *Window) regionsLocked() core.Regions { return w.team.Worker().Regions() }

func (w *Window) hasNativeAtomics() bool {
	return w.native != nil && w.native.atomics.has(fabric.AtomicCompareSwap)
}

// allocateNativeLocked gives the window a region, and exchanges its key even after an error.
func (w *Window) allocateNativeLocked(x *collective.Exchange, atomics atomicSet) (err error) {
	n := &nativeState{remotes: make(map[int]fabric.Remote), atomics: atomics}
	w.native = n
	if size := w.size(w.team.Rank()); size > 0 && !w.team.Worker().Stopped() {
		regionSize := modeOffset(size)
		if w.hasNativeAtomics() {
			regionSize += 8
		}
		err = host.Map(regionSize, func() error {
			region, err := w.regionsLocked().Alloc(regionSize)
			if err == nil {
				n.region, w.local = region, region.Bytes[:size:size]
			}
			return err
		})
	}
	n.keys = exchangeKeys(x, n.region.Key)
	return err
}

func (w *Window) releaseNativeLocked() {
	for _, r := range w.native.remotes {
		w.regionsLocked().Detach(r)
	}
	if region := w.native.region; region.Bytes != nil {
		w.regionsLocked().Free(region)
	}
}

// attachLocked addresses op to the target, and returns the target's region. If it cannot,
// it fails op.
func (a *access) attachLocked(op *core.Operation) (r fabric.Remote, ok bool) {
	n, rank := a.window.native, a.call.Rank
	op.Envelope = fabric.Envelope{Peer: a.peer()}
	if r, ok := n.remotes[rank]; ok {
		return r, true
	}
	r, err := a.window.regionsLocked().Attach(op.Peer, n.keys[rank])
	if err != nil {
		op.Complete(err)
		return 0, false
	}
	n.remotes[rank] = r
	return r, true
}

func (a *access) copyNativelyLocked(op *core.Operation) {
	r, ok := a.attachLocked(op)
	if !ok {
		return
	}
	op.Buf = a.buf
	if a.call.Verb == VerbGet {
		op.Get(r, a.byteOffset(), &a.window.active)
		return
	}
	a.countIssuedLocked(&a.target.byFabric)
	op.Put(r, a.byteOffset(), &a.window.active)
}

// updateNativelyLocked starts an atomic, whose old value goes to op.Buf.
func (a *access) updateNativelyLocked(op *core.Operation, offset int, update fabric.Atomic) {
	w := a.window
	if !w.native.atomics.has(update.Kind) {
		kept := *a // so that a escapes to the heap only here
		kept.swapUntilUpdatedLocked(op, offset, update, 0)
		return
	}
	if r, ok := a.attachLocked(op); ok {
		op.Atomic(r, offset, update, &w.active)
	}
}

// swapUntilUpdatedLocked repeats a compare-and-swap, from a guess at the element's value,
// until it has applied the update. It then finishes whole.
func (a *access) swapUntilUpdatedLocked(whole *core.Operation, offset int, update fabric.Atomic, guess uint64) {
	try := a.call.Team.Worker().NewOperation(core.Call{})
	try.Buf = whole.Buf
	try.Then = func(try *core.Operation) {
		err, found := try.Err, word.Load(try.Buf)
		try.Free()
		if err != nil || found == guess {
			whole.Complete(err)
		} else {
			a.swapUntilUpdatedLocked(whole, offset, update, found)
		}
	}
	a.updateNativelyLocked(try, offset, fabric.Atomic{
		Kind: fabric.AtomicCompareSwap, Compare: guess, Operand: word.Next(update, a.window.elemSize, guess),
	})
}
