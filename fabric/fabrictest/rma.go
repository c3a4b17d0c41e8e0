package fabrictest

// The cases for a fabric that implements [fabric.RMA].

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/fabric"
)

// oneSided are added to the healthy cases if every rank has such a fabric.
var oneSided = []testCase{
	{"PutGet", testPutGet},
	{"FlushRemote", testFlushRemote},
	{"Atomics", testAtomics},
	{"Contention", testContention},
}

// fatalOneSided is added to its fatal cases.
var fatalOneSided = testCase{"OwnerFailure", testOwnerFailure}

// A window is this rank's region, with remote handles of that region and of one other rank's.
type window struct {
	*rank
	rma     fabric.RMA
	region  fabric.Region
	remotes map[int]fabric.Remote
}

// newWindow attaches the region of target, and sends the key of this rank's to origin.
func (r *rank) newWindow(size, target, origin int) *window {
	w := &window{rank: r, rma: r.f.(fabric.RMA), remotes: map[int]fabric.Remote{}}
	var err error
	if w.region, err = w.rma.Alloc(size); err != nil {
		r.errorf("Alloc(%d): %w", size, err)
	} else if b := w.region.Bytes; len(b) != size || !allAre(b, 0) || uintptr(unsafe.Pointer(&b[0]))%64 != 0 {
		r.errorf("Alloc(%d) gave %d bytes at %p, which must be zeroed and aligned", size, len(b), b)
	}
	r.exitIfFailed("Alloc")

	key := make([]byte, 64<<10)
	in := r.transfer("receive", target, key, r.f.Recv)
	r.await(in, r.transfer("send", origin, w.region.Key, r.f.Send))
	w.attach(target, key[:in.op.Size])
	if target != r.id {
		w.attach(r.id, slices.Clone(w.region.Key))
	}
	return w
}

func (w *window) attach(owner int, key []byte) {
	var err error
	if w.remotes[owner], err = w.rma.Attach(owner, key); err != nil {
		w.errorf("Attach to rank %d: %w", owner, err)
	}
	w.exitIfFailed("Attach")
	clear(key)
}

// free is collective. Some ranks free before their peers detach, and some after.
func (w *window) free() {
	w.awaitAll()
	w.await(w.flushRemote(fabric.AllPeers))
	w.barrier()
	steps := []func(){func() { w.rma.Free(w.region) }, func() {
		for _, remote := range w.remotes {
			w.rma.Detach(remote)
		}
	}}
	steps[w.id%2]()
	w.barrier()
	steps[1-w.id%2]()
}

// transfer starts an Op whose bytes the caller checks.
func (r *rank) transfer(kind string, peer int, buf []byte, method func(*fabric.Op) bool) *request {
	q := &request{kind: kind, m: msg(peer, 0, len(buf))}
	q.op.Peer, q.op.Buf = peer, buf
	return r.start(q, method)
}

// put wipes its copy of data as soon as it is allowed to.
func (w *window) put(owner, offset int, data []byte) *request {
	buf := slices.Concat(make([]byte, offset%7), data)[offset%7:]
	q := w.transfer("put", owner, buf, func(op *fabric.Op) bool { return w.rma.Put(op, w.remotes[owner], offset) })
	q.next = func() { clear(buf) }
	if q.done {
		q.next()
	}
	return q
}

func (w *window) get(owner, offset int, buf []byte) *request {
	return w.transfer("get", owner, buf, func(op *fabric.Op) bool { return w.rma.Get(op, w.remotes[owner], offset) })
}

func (w *window) atomic(owner, offset, width int, a fabric.Atomic) *request {
	return w.transfer("atomic", owner, make([]byte, width+1)[1:], func(op *fabric.Op) bool {
		return w.rma.Atomic(op, w.remotes[owner], offset, a)
	})
}

func (w *window) flushRemote(owner int) *request {
	return w.transfer("flush", owner, nil, w.rma.FlushRemote)
}

func loadWord(b []byte) uint64 {
	if len(b) == 4 {
		return uint64(binary.NativeEndian.Uint32(b))
	}
	return binary.NativeEndian.Uint64(b)
}

// Ranges of every alignment go out and come back, and their neighbours stay.
func testPutGet(r *rank) {
	const gap = 3
	sizes := []int{1, 2, 8, 7, 64, 100, 255, 4097, 40 << 10, large}
	total := gap
	for _, size := range sizes {
		total += size + gap
	}
	for _, owner := range []int{r.peer, r.id} {
		w := r.newWindow(total, owner, owner)
		want := make([]byte, total)
		offset := gap
		for _, size := range sizes {
			w.put(owner, offset, msg(owner, 0, size).contents(r.id, owner))
			copy(want[offset:], msg(owner, 0, size).contents(owner, r.id))
			offset += size + gap
		}
		r.await(w.flushRemote(owner))
		r.pairBarrier()
		if !bytes.Equal(w.region.Bytes, want) {
			r.errorf("the region does not hold just what rank %d put and flushed", owner)
		}

		offset = gap
		for i, size := range sizes {
			into := newBuffer(size, size, i)
			r.await(w.get(owner, offset, into.bytes))
			if !into.guarded() || !bytes.Equal(into.bytes, msg(owner, 0, size).contents(r.id, owner)) {
				r.errorf("a get of %d bytes at %d of rank %d is wrong, or wrote out of bounds", size, offset, owner)
			}
			offset += size + gap
		}
		w.free()
	}
}

// A flush covers puts that have not completed, and waits for no unmatched send.
func testFlushRemote(r *rank) {
	const n, size = 200, 3000
	w := r.newWindow(n*size, r.peer, r.peer)
	held := msg(r.peer, 1, large).with(fabric.Sync)
	r.send(held)
	for round, peers := range []int{r.peer, fabric.AllPeers} {
		m := msg(r.peer, round, n*size)
		for i := range n {
			w.put(r.peer, i*size, m.contents(r.id, r.peer)[i*size:][:size])
		}
		r.await(w.flushRemote(peers))
		r.oobBarrier() // not by a message, which might push the puts ahead of it
		if !bytes.Equal(w.region.Bytes, m.contents(r.peer, r.id)) {
			r.errorf("puts from rank %d were not visible after its FlushRemote of peer %d", r.peer, peers)
		}
		r.pairBarrier()
	}
	r.expect(held)
	w.free()
}

// Each native operation returns the old value, and changes its word alone.
func testAtomics(r *rank) {
	const offset = 8
	for _, owner := range []int{r.peer, r.id} {
		for _, width := range []int{4, 8} {
			w := r.newWindow(3*offset, owner, owner)
			mask := uint64(math.MaxUint64) >> (64 - 8*width)
			var word uint64
			apply := func(kind fabric.AtomicKind, operand, compare, result uint64) {
				if !r.common.has(atomicAbility(kind, width)) {
					return
				}
				a := fabric.Atomic{Kind: kind, Operand: operand, Compare: compare}
				q := w.atomic(owner, offset, width, a)
				r.await(q)
				if loadWord(q.op.Buf) != word {
					r.errorf("%v, %+v, fetched %#x and not %#x", q, a, loadWord(q.op.Buf), word)
				}
				word = result & mask
			}
			for _, v := range []uint64{0x0123_4567_89AB_CDEF, math.MaxUint64, 0xF0F0_0FF0_FF00_F00F} {
				apply(fabric.AtomicAdd, v, 0, word+v)
				apply(fabric.AtomicXor, v<<3, 0, word^v<<3)
				apply(fabric.AtomicCompareSwap, v, word+1, word)
				apply(fabric.AtomicAnd, v>>1, 0, word&(v>>1))
				apply(fabric.AtomicOr, v<<9, 0, word|v<<9)
				apply(fabric.AtomicCompareSwap, ^v, word|^mask, ^v)
				apply(fabric.AtomicSwap, v, 0, v)
			}
			r.pairBarrier()
			b := w.region.Bytes
			if loadWord(b[offset:][:width]) != word || !allAre(b[:offset], 0) || !allAre(b[offset+width:], 0) {
				r.errorf("atomics on %d bytes at %d left %x, where the word should be %#x", width, offset, b, word)
			}
			w.free()
		}
	}
}

// An owner and its partner count on one word, and no increment is lost.
func testContention(r *rank) {
	const n = 500
	owner, counters := min(r.id, r.peer), 2
	if r.peer == r.id {
		counters = 1
	}
	for _, width := range []int{4, 8} {
		w := r.newWindow(width, r.peer, r.peer)
		if r.common.has(atomicAbility(fabric.AtomicAdd, width)) {
			for i := range n {
				q := w.atomic(owner, 0, width, fabric.Atomic{Kind: fabric.AtomicAdd, Operand: 1})
				if i%8 == 0 {
					r.await(q)
				}
			}
			r.await(w.flushRemote(owner))
			r.pairBarrier()
			if got := loadWord(w.region.Bytes); r.id == owner && got != uint64(counters*n) {
				r.errorf("%d increments of %d bytes came to %d", counters*n, width, got)
			}
		}
		w.free()
	}
}

// Accesses that are under way when an owner leaves all end, later ones fail,
// and Close frees what is left.
func testOwnerFailure(r *rank) {
	r.victim = r.size - 1
	w := r.newWindow(large, r.ahead(1), r.ahead(-1))
	access := func() []*request {
		return []*request{
			w.put(r.victim, 0, make([]byte, large)), w.get(r.victim, 0, make([]byte, 8)),
			w.get(r.victim, 0, make([]byte, large)), w.flushRemote(r.victim),
		}
	}
	origin := r.ahead(1) == r.victim
	if origin {
		r.await(access()...)
	}
	r.connectToVictim(1)
	if r.id == r.victim {
		r.die()
		return
	}
	if origin {
		r.await(access()...)
		r.awaitFailed()
		r.awaitVictimErrors(access()...)
		w.rma.Detach(w.remotes[r.victim])
	}
	r.survive()
}
