package comm

import (
	"context"
	"fmt"
)

// Put copies src into a member's array from offset off, and returns when src may
// be reused. The data is there after [Window.Flush].
func (w *Window[T]) Put(ctx context.Context, src []T, rank, off int) error {
	a := w.core().access(verbPut, bytesOf(src), len(src), rank, off)
	return a.run(ctx)
}

// Iput starts a [Window.Put]. The request completes when src may be reused.
func (w *Window[T]) Iput(src []T, rank, off int) *Request {
	a := w.core().access(verbPut, bytesOf(src), len(src), rank, off)
	return a.launch()
}

// Get fills dst from a member's array, from offset off.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, off int) error {
	a := w.core().access(verbGet, bytesOf(dst), len(dst), rank, off)
	return a.run(ctx)
}

// Iget starts a [Window.Get].
func (w *Window[T]) Iget(dst []T, rank, off int) *Request {
	a := w.core().access(verbGet, bytesOf(dst), len(dst), rank, off)
	return a.launch()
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

// enter returns the target's memory from the offset on, if the access can be
// done on that now. The caller then leaves the window's gate.
func (a *access) enter() []byte {
	w := a.window
	if a.target == nil || a.target.memory == nil || w.team.job.windows.anyDead.Load() && a.targetIsDead() || !w.gate.Enter() {
		return nil
	}
	return a.target.memory[a.offset():]
}

func (a *access) targetIsDead() bool {
	d := a.team.job.driver
	d.Lock()
	defer d.Unlock()
	return a.team.deathOf(a.peer) != nil
}

// copyMapped is a put or a get on mapped memory, and reports whether it could.
func (a *access) copyMapped() bool {
	memory := a.enter()
	if memory == nil {
		return false
	}
	if a.verb == verbPut {
		copy(memory, a.buf)
	} else {
		copy(a.buf, memory)
	}
	a.window.gate.Leave()
	return true
}

func (a *access) run(ctx context.Context) error {
	if err := a.refusal(ctx); err != nil || a.copyMapped() {
		return err
	}
	d := a.team.job.driver
	d.Lock()
	defer d.Unlock()
	_, err := a.start(a.move).await(ctx)
	d.Settle()
	return err
}

func (a *access) launch() *Request {
	switch {
	case a.err != nil:
		return failedRequest(a.wrap(a.err))
	case a.copyMapped():
		return &Request{source: int32(a.peer), bytes: len(a.buf)}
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
	} else {
		begin(op)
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
