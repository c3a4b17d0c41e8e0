package rma

// Updates of integers in a native window. A device's atomics take one word each, and cannot be
// held off without a second round trip for every one. So each array has a mode word after its
// last element, which only compare-and-swap changes:
//
//	idle    ⇄  locked by a member, for one accumulate: get, combine, put and flush
//	idle    →  atomic, for good, before any member's first atomic
//
// An array that only long accumulates update thus has them at the speed of a copy. In one that has
// had an atomic, they are an atomic an element.

import (
	"cmp"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/word"
)

// A mode is a value of the mode word.
type mode uint64

const (
	modeIdle mode = iota
	modeAtomic
	modeLocked // by member 0, and each later value by the next member
)

const (
	// maxNativeAtomics is the longest accumulate that starts the atomic mode. That many, in a
	// pipeline, take about as long as the round trips of a locked one.
	maxNativeAtomics = 32
	// lockedPiece is how many bytes a locked accumulate gets and puts at a time.
	lockedPiece = 256 << 10
)

// modeOffset returns where the mode word is, after an array of size bytes.
func modeOffset(size int) int { return (size + 7) &^ 7 }

// chainLocked returns a stand-in for an access that is a chain of operations. Until that finishes,
// and with it the access, a marker is among the window's active operations. A fence would
// otherwise wait for only the first link.
func (a *access) chainLocked(whole *core.Operation) (chain *core.Operation) {
	worker := a.call.Team.Worker()
	marker := worker.NewOperation(core.Call{})
	a.window.active.Add(marker)
	chain = worker.NewOperation(core.Call{})
	chain.Buf = whole.Buf
	chain.Then = func(chain *core.Operation) {
		err := chain.Err
		chain.Free()
		removeMarker(marker)
		whole.Complete(err)
	}
	return chain
}

// fetchNativelyLocked starts an atomic, whose old value goes to op.Buf.
func (a *access) fetchNativelyLocked(op *core.Operation, update fabric.Atomic) {
	switch {
	case a.target.mode != modeAtomic:
		kept, chain := *a, a.chainLocked(op) // so that a escapes to the heap only here
		kept.leaveIdleLocked(chain, modeIdle, modeAtomic, func() { kept.updateNativelyLocked(chain, kept.byteOffset(), update) })
	case a.window.native.atomics.has(update.Kind):
		a.updateNativelyLocked(op, a.byteOffset(), update)
	default:
		a.updateNativelyLocked(a.chainLocked(op), a.byteOffset(), update)
	}
}

// accumulateNativelyLocked starts an accumulate. It has taken effect by the time that it
// finishes, so it needs no flush.
func (a *access) accumulateNativelyLocked(op *core.Operation, kind fabric.AtomicKind) {
	n := &nativeAccumulate{access: *a, whole: a.chainLocked(op), kind: kind}
	if a.target.mode == modeAtomic {
		n.issueAtomicsLocked()
		return
	}
	want := n.lockedMode()
	// A short one among long ones must not spoil the array for them.
	if a.target.mode == modeIdle && len(a.buf) <= maxNativeAtomics*a.window.elemSize {
		want = modeAtomic
	}
	n.leaveIdleLocked(n.whole, modeIdle, want, func() {
		if n.target.mode == modeAtomic {
			n.issueAtomicsLocked()
		} else {
			n.getPieceLocked()
		}
	})
}

// lockedMode returns the mode of an array that this member has locked.
func (a *access) lockedMode() mode { return modeLocked + mode(a.call.Team.Rank()) }

// leaveIdleLocked puts the target in the wanted mode, or finds it atomic, notes which in
// target.mode, and calls then. After an error it fails whole instead. From is modeIdle, or the
// lock of a member that has died.
func (a *access) leaveIdleLocked(whole *core.Operation, from, want mode, then func()) {
	a.swapModeLocked(from, want, func(found mode, err error) {
		t, holder := a.call.Team, int(found-modeLocked)
		switch {
		case err != nil:
			whole.Complete(err)
		case found == modeAtomic:
			a.target.mode = modeAtomic
			then()
		case found == from:
			a.target.mode = want
			then()
		case t.Has(holder) && t.CheckAliveLocked(holder) != nil:
			a.leaveIdleLocked(whole, found, want, then)
		default:
			a.window.feature.retryLater(line{array: a.target}, &a.window.active, whole.Complete, func() bool {
				a.leaveIdleLocked(whole, modeIdle, want, then)
				return true
			})
		}
	})
}

// swapModeLocked compares and swaps the target's mode word, and then calls done.
func (a *access) swapModeLocked(from, to mode, done func(found mode, err error)) {
	w := a.window
	op := a.call.Team.Worker().NewOperation(core.Call{})
	op.Buf = make([]byte, w.elemSize)
	op.Then = func(op *core.Operation) {
		found, err := mode(word.Load(op.Buf)), op.Err
		op.Free()
		done(found, err)
	}
	swap := fabric.Atomic{Kind: fabric.AtomicCompareSwap, Compare: uint64(from), Operand: uint64(to)}
	a.updateNativelyLocked(op, modeOffset(w.size(a.call.Rank)), swap)
}

// A nativeAccumulate is an accumulate that is under way, in either mode.
type nativeAccumulate struct {
	access
	whole *core.Operation
	kind  fabric.AtomicKind
	next  int // the offset in buf of the first element not started

	piece *bufpool.Buffer // under the lock

	pending int  // atomics
	issuing bool // issueAtomicsLocked is running, so an atomic that finishes at once need not call it
}

// stepLocked starts one operation under the lock. Then follows it, or else the unlock if it fails.
func (n *nativeAccumulate) stepLocked(start func(*core.Operation, fabric.Remote), then func()) {
	op := n.call.Team.Worker().NewOperation(core.Call{})
	op.Then = func(op *core.Operation) {
		n.whole.Err = op.Err
		op.Free()
		if n.whole.Err != nil {
			n.unlockLocked()
		} else {
			then()
		}
	}
	if r, ok := n.attachLocked(op); ok {
		start(op, r)
	}
}

func (n *nativeAccumulate) getPieceLocked() {
	if n.piece == nil {
		n.piece = bufpool.Get(min(len(n.buf), lockedPiece))
	}
	n.piece.Bytes = n.piece.Bytes[:min(len(n.buf)-n.next, lockedPiece)]
	n.stepLocked(func(op *core.Operation, r fabric.Remote) {
		op.Buf = n.piece.Bytes
		op.Get(r, n.byteOffset()+n.next, &n.window.active)
	}, n.putPieceLocked)
}

func (n *nativeAccumulate) putPieceLocked() {
	piece, at := n.piece.Bytes, n.next
	n.next += len(piece)
	combine(piece, n.buf[at:n.next], n.kind, n.window.elemSize)
	then := n.getPieceLocked
	if n.next == len(n.buf) {
		then = n.flushPiecesLocked
	}
	n.stepLocked(func(op *core.Operation, r fabric.Remote) {
		op.Buf = piece
		op.Put(r, n.byteOffset()+at, &n.window.active)
	}, then)
}

func (n *nativeAccumulate) flushPiecesLocked() {
	n.stepLocked(func(op *core.Operation, _ fabric.Remote) { op.FlushRemote(&n.window.active) }, n.unlockLocked)
}

func (n *nativeAccumulate) unlockLocked() {
	if n.whole.Err == nil { // or else the fabric may not have let go of it
		n.piece.Free()
	}
	n.swapModeLocked(n.lockedMode(), modeIdle, func(_ mode, err error) { n.whole.Complete(cmp.Or(n.whole.Err, err)) })
}

// maxPendingAtomics is how many of an accumulate's atomics are under way at once.
const maxPendingAtomics = 128

func (n *nativeAccumulate) issueAtomicsLocked() {
	size := n.window.elemSize
	n.issuing = true
	for n.pending < maxPendingAtomics && n.next < len(n.buf) && n.whole.Err == nil {
		op, at := n.call.Team.Worker().NewOperation(core.Call{}), n.next
		op.Staging, op.Then = bufpool.Get(size), n.updatedLocked
		op.Buf = op.Staging.Bytes
		n.next += size
		n.pending++
		n.updateNativelyLocked(op, n.byteOffset()+at, fabric.Atomic{Kind: n.kind, Operand: word.Load(n.buf[at:][:size])})
	}
	n.issuing = false
	if n.pending == 0 {
		n.whole.Finish()
	}
}

func (n *nativeAccumulate) updatedLocked(op *core.Operation) {
	n.whole.Err = cmp.Or(op.Err, n.whole.Err)
	op.Free()
	n.pending--
	if !n.issuing {
		n.issueAtomicsLocked()
	}
}
