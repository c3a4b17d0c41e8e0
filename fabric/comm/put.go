package comm

import (
	"context"
	"fmt"
)

// Put copies src into a member's array from offset off, and returns when src may
// be reused. The data is there after [Window.Flush].
func (w *Window[T]) Put(ctx context.Context, src []T, rank, off int) error {
	if memory := w.core().enter(ctx, len(src), rank, off); memory != nil {
		copy(memory, bytesOf(src))
		w.gate.Leave()
		return nil
	}
	a := w.core().access(verbPut, bytesOf(src), len(src), rank, off)
	return a.run(ctx)
}

// Iput starts a [Window.Put]. The request completes when src may be reused.
func (w *Window[T]) Iput(src []T, rank, off int) *Request {
	if memory := w.core().enter(context.Background(), len(src), rank, off); memory != nil {
		copy(memory, bytesOf(src))
		w.gate.Leave()
		return &Request{source: int32(rank), bytes: len(src) * w.elem}
	}
	a := w.core().access(verbPut, bytesOf(src), len(src), rank, off)
	return a.launch()
}

// Get fills dst from a member's array, from offset off.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, off int) error {
	if memory := w.core().enter(ctx, len(dst), rank, off); memory != nil {
		copy(bytesOf(dst), memory)
		w.gate.Leave()
		return nil
	}
	a := w.core().access(verbGet, bytesOf(dst), len(dst), rank, off)
	return a.run(ctx)
}

// Iget starts a [Window.Get].
func (w *Window[T]) Iget(dst []T, rank, off int) *Request {
	if memory := w.core().enter(context.Background(), len(dst), rank, off); memory != nil {
		copy(bytesOf(dst), memory)
		w.gate.Leave()
		return &Request{source: int32(rank), bytes: len(dst) * w.elem}
	}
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

// mapped returns a member whose array is mapped, if nothing stands in the way of
// an access to it.
func (w *window) mapped(ctx context.Context, rank int) *target {
	if w == nil || uint(rank) >= uint(len(w.targets)) || ctx == nil || ctx.Err() != nil {
		return nil
	}
	target := &w.targets[rank]
	if target.memory == nil || w.team.job.windows.anyDead.Load() && w.isDead(rank) {
		return nil
	}
	return target
}

// enter returns a member's memory from an offset on, if count elements can be
// reached there now. The caller then leaves the window's gate. Otherwise an
// access finds out why not, and what to do instead.
func (w *window) enter(ctx context.Context, count, rank, off int) []byte {
	target := w.mapped(ctx, rank)
	if target == nil || off < 0 || count > target.length-off || !w.gate.Enter() {
		return nil
	}
	return target.memory[off*w.elem:]
}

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
	d.Settle()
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
