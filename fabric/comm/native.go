package comm

// One-sided access by the fabric's own operations. An atomic that the fabric
// lacks is built from compare-and-swap. Elements for which it lacks that too,
// and floating-point numbers, are updated by messages.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/word"
)

// nativeBatch is how many of an accumulate's atomics are under way at once.
const nativeBatch = 128

type nativeState struct {
	region  fabric.Region // empty for a member with no elements
	keys    [][]byte      // by member
	remotes map[int]fabric.Remote
	atomics bool // it can compare and swap an element
}

func (w *window) allocateNative(rma fabric.RMA, size int) (key []byte, err error) {
	n := &nativeState{remotes: make(map[int]fabric.Remote)}
	n.atomics = (w.elem == 4 || w.elem == 8) && rma.Native(fabric.AtomicCompareSwap, w.elem)
	if size > 0 {
		err := host.Map(size, func() (err error) {
			n.region, err = rma.Alloc((size + 7) &^ 7)
			return err
		})
		if err != nil {
			return nil, err
		}
		w.local = n.region.Bytes[:size]
	}
	w.native = n
	return n.region.Key, nil
}

// rma is the fabric of a window that is native.
func (w *window) rma() fabric.RMA { return w.team.job.backEnd.(fabric.RMA) }

func (w *window) releaseNative() {
	for _, r := range w.native.remotes {
		w.rma().Detach(r)
	}
	if region := w.native.region; region.Bytes != nil {
		w.rma().Free(region)
	}
}

func (w *window) nativeAtomics() bool { return w.native != nil && w.native.atomics }

// attach addresses op to the target, and returns its region. If that fails, it
// fails op.
func (a *access) attach(op *operation) (r fabric.Remote, ok bool) {
	n := a.window.native
	op.Envelope = fabric.Envelope{Peer: a.owner()}
	if r, ok = n.remotes[a.peer]; ok {
		return r, true
	}
	r, err := a.window.rma().Attach(op.Peer, n.keys[a.peer])
	if err != nil {
		op.fail(err)
		return 0, false
	}
	n.remotes[a.peer] = r
	return r, true
}

func (a *access) moveNatively(op *operation) {
	r, ok := a.attach(op)
	if !ok {
		return
	}
	w := a.window
	if op.Buf = a.buf; a.verb == verbGet {
		op.started(w.rma().Get(&op.Op, r, a.offset()), &w.active)
		return
	}
	a.note(&a.target.byFabric)
	op.started(w.rma().Put(&op.Op, r, a.offset()), &w.active)
}

func (a *access) flushNatively(op *operation) {
	op.Envelope = fabric.Envelope{Peer: a.owner()}
	op.started(a.window.rma().FlushRemote(&op.Op), &a.window.active)
}

// updateNatively begins an atomic, whose old value goes to op.Buf.
func (a *access) updateNatively(op *operation, offset int, update fabric.Atomic) {
	w := a.window
	if !w.rma().Native(update.Kind, w.elem) {
		retry := *a
		retry.compareAndSwapUntil(op, offset, update, 0)
	} else if r, ok := a.attach(op); ok {
		op.started(w.rma().Atomic(&op.Op, r, offset, update), &w.active)
	}
}

// compareAndSwapUntil finishes whole once it has replaced the element by its
// update, starting from a guess at its value.
func (a *access) compareAndSwapUntil(whole *operation, offset int, update fabric.Atomic, guess uint64) {
	try := a.team.job.newOperation(call{})
	try.Buf = whole.Buf
	try.then = func(try *operation) {
		err, found := try.Err, word.Load(try.Buf)
		if try.free(); err != nil || found == guess {
			whole.fail(err)
		} else {
			a.compareAndSwapUntil(whole, offset, update, found)
		}
	}
	a.updateNatively(try, offset, fabric.Atomic{
		Kind: fabric.AtomicCompareSwap, Compare: guess, Operand: word.Next(update, a.window.elem, guess),
	})
}

// A nativeAccumulate updates one element after another. It has taken effect by
// the time that it finishes, so it needs no flush.
type nativeAccumulate struct {
	access
	whole   *operation
	kind    fabric.AtomicKind
	next    int // the offset in buf of the first element not started
	pending int
	issuing bool
}

func (a *access) accumulateNatively(op *operation, kind fabric.AtomicKind) {
	(&nativeAccumulate{access: *a, whole: op, kind: kind}).advance()
}

func (n *nativeAccumulate) advance() {
	elem := n.window.elem
	n.issuing = true
	for n.pending < nativeBatch && n.next < len(n.buf) && n.whole.Err == nil {
		op, at := n.team.job.newOperation(call{}), n.next
		op.staging, op.then = bufpool.Get(elem), n.updated
		op.Buf = op.staging.Bytes
		n.next += elem
		n.pending++
		n.updateNatively(op, n.offset()+at, fabric.Atomic{Kind: n.kind, Operand: word.Load(n.buf[at:][:elem])})
	}
	if n.issuing = false; n.pending == 0 {
		n.whole.finish()
	}
}

func (n *nativeAccumulate) updated(op *operation) {
	if op.Err != nil {
		n.whole.Err = op.Err
	}
	op.free()
	if n.pending--; !n.issuing {
		n.advance()
	}
}
