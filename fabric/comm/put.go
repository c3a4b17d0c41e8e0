package comm

import (
	"context"
	"fmt"
)

// Put copies src into a member's array from offset off, and returns when src may
// be reused. The data is there after [Window.Flush].
func (w *Window[T]) Put(ctx context.Context, src []T, rank, off int) error {
	return w.core().copy(ctx, verbPut, bytesOf(src), len(src), rank, off)
}

// Iput starts a [Window.Put]. The request completes when src may be reused.
func (w *Window[T]) Iput(src []T, rank, off int) *Request {
	return w.core().startCopy(verbPut, bytesOf(src), len(src), rank, off)
}

// Get fills dst from a member's array, from offset off.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, off int) error {
	return w.core().copy(ctx, verbGet, bytesOf(dst), len(dst), rank, off)
}

// Iget starts a [Window.Get].
func (w *Window[T]) Iget(dst []T, rank, off int) *Request {
	return w.core().startCopy(verbGet, bytesOf(dst), len(dst), rank, off)
}

// copy is a put or a get of count elements. It has enter written out, to save a call.
func (w *window) copy(ctx context.Context, v verb, buf []byte, count, rank, off int) error {
	if usable(ctx) != nil || !w.maps(count, rank, off) || w.anyDead() && w.isDead(rank) || !w.gate.Enter() {
		a := w.access(v, buf, count, rank, off)
		return a.run(ctx)
	}
	memory := w.targets[rank].memory[off*w.elem:]
	if v == verbPut {
		copy(memory, buf)
		w.gate.Leave()
	} else {
		copy(buf, memory)
		w.afterRead(w.gate.LeaveCounted())
	}
	return nil
}

func (w *window) startCopy(v verb, buf []byte, count, rank, off int) *Request {
	if !w.maps(count, rank, off) {
		a := w.access(v, buf, count, rank, off)
		return a.launch()
	}
	// Mapped memory is copied or refused at once.
	return finishedRequest(Status{Source: rank, Bytes: len(buf)}, w.copy(context.Background(), v, buf, count, rank, off))
}

// readsPerPoll is how many gets and atomics that complete within their call are made for
// each poll of the fabric. The program may be repeating one until a peer changes the
// word, and that peer may need this rank to serve its access, or to yield the core.
const readsPerPoll = 256

// afterRead follows a get or an atomic on mapped memory, given the count of those.
func (w *window) afterRead(reads uint32) {
	if reads%readsPerPoll == 0 {
		w.team.job.poll()
	}
}

func (j *Job) poll() {
	j.driver.Lock()
	defer j.driver.Unlock()
	j.driver.Poll()
}

// An access is the arguments of a one-sided operation. Its tag is the offset.
type access struct {
	call
	window *window
	buf    []byte
	target *target // nil for ProcNull
	err    error   // why it cannot start
}

// access checks an operation on count elements.
func (w *window) access(v verb, buf []byte, count, rank, off int) access {
	if w == nil {
		return access{err: fmt.Errorf("%s: %w", verbs[v].name, errNilWindow)}
	}
	a := access{call: call{v, w.team, rank, off}, window: w, buf: buf}
	if uint(rank) < uint(len(w.targets)) {
		if a.target = &w.targets[rank]; off < 0 || count > a.target.length-off {
			a.err = invalidf("%d elements do not fit there in an array of %d", count, a.target.length)
		}
	} else if rank != ProcNull {
		a.err = w.team.checkRank("rank", rank)
	}
	return a
}

func (a *access) offset() int { return a.tag * a.window.elem }

// refusal returns why a blocking access may not start.
func (a *access) refusal(ctx context.Context) error {
	if a.err == nil {
		a.err = usable(ctx)
	}
	if a.err == nil {
		return nil
	}
	return a.wrap(a.err)
}

// maps reports whether count elements of a member's array, from an offset on, are in
// mapped memory.
func (w *window) maps(count, rank, off int) bool {
	if w == nil || uint(rank) >= uint(len(w.targets)) {
		return false
	}
	target := &w.targets[rank]
	return target.memory != nil && off >= 0 && count <= target.length-off
}

// enter returns a member's memory from an offset on, if count elements can be
// reached there now. The caller then leaves the window's gate. Otherwise an
// access finds out why not, and what to do instead.
func (w *window) enter(ctx context.Context, count, rank, off int) []byte {
	if usable(ctx) != nil || !w.maps(count, rank, off) || w.anyDead() && w.isDead(rank) || !w.gate.Enter() {
		return nil
	}
	return w.targets[rank].memory[off*w.elem:]
}

func (w *window) anyDead() bool { return w.team.job.windows.anyDead.Load() }

func (w *window) isDead(rank int) bool {
	d := w.team.job.driver
	d.Lock()
	defer d.Unlock()
	return w.team.deathOf(rank) != nil
}

func (a *access) run(ctx context.Context) error {
	if err := a.refusal(ctx); err != nil {
		return err
	}
	d := a.team.job.driver
	d.Lock()
	defer d.Unlock()
	_, err := a.start(a.move).await(ctx)
	d.FlushDeferred()
	return err
}

func (a *access) launch() *Request {
	if a.err != nil {
		return failedRequest(a.wrap(a.err))
	}
	d := a.team.job.driver
	d.Lock()
	defer d.Unlock()
	return a.start(a.move).newRequest()
}

// start returns the access's operation, which is the caller's. If there is
// anything to do, begin has started it.
func (a *access) start(begin func(*operation)) *operation {
	op := a.team.job.newOperation(a.call)
	op.status = Status{Source: a.peer, Bytes: len(a.buf)}
	err := a.window.closed()
	if a.target == nil {
		op.status = nullStatus
	} else if err == nil {
		err = a.team.deathOf(a.peer)
	}
	if err != nil || a.target == nil || len(a.buf) == 0 {
		op.fail(err)
		return op
	}
	begin(op)
	if op.finished && (a.verb == verbGet || a.verb == verbAtomic) {
		j := a.team.job
		j.nativeReads++
		if j.nativeReads%readsPerPoll == 0 {
			j.driver.Poll()
		}
	}
	return op
}

// move begins a put or a get of memory that is not mapped.
func (a *access) move(op *operation) {
	switch {
	case a.window.native != nil:
		a.moveNatively(op)
	case a.verb == verbPut:
		a.sendData(op, accessPut, 0)
	default:
		op.Buf = a.buf
		a.ask(op, accessCode{action: accessGet}, uint64(len(a.buf)), nil)
	}
}
