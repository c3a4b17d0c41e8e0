package fabrictest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
)

// A rank drives one fabric. Its fields belong to the goroutine of the current
// case, except for polling and abort: a faulty fabric may call back on another goroutine.
type rank struct {
	f    fabric.Fabric // nil once closed
	info fabric.Info

	common abilities // those that every rank has, once agreeOnAbilities has run

	id, size int
	peer     int              // its partner, or itself if it is left over
	oob      fabric.Bootstrap // for barriers that bypass the fabric

	ctx   context.Context // ends with the first error, which is its cause
	abort context.CancelCauseFunc
	stuck string // what the case was waiting for when ctx ended

	wake    chan struct{}
	polling atomic.Bool // inside Progress
	events  int         // calls of Done and Failed
	pending int         // Ops that the fabric holds

	victim       int  // the rank that is meant to fail, or nobody
	victimFailed bool // the fabric has reported that
}

const nobody = -1

var errWatchdog = errors.New("timed out")

func newRank(ctx context.Context, cfg fabric.Config, oob fabric.Bootstrap) *rank {
	r := &rank{id: cfg.Rank, size: cfg.Size, peer: cfg.Rank, oob: oob, victim: nobody, wake: make(chan struct{}, 1)}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	// Partners are far apart, and so on different hosts under most placements.
	if half := r.size / 2; r.id < 2*half {
		r.peer = (r.id + half) % (2 * half)
	}
	return r
}

func (r *rank) open(open fabric.Opener, cfg fabric.Config) error {
	cfg.Wake, cfg.Failed = r.wakeUp, r.failed
	// The context bounds the call alone, so the fabric must outlive it.
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	f, err := open(ctx, cfg)
	if err != nil {
		return err
	}
	r.f, r.info = f, f.Info()
	return nil
}

// errorf fails the case, which ends at its next wait. It does not unwind, since
// the fabric's frames may be on the stack.
func (r *rank) errorf(format string, args ...any) {
	r.abort(fmt.Errorf(format, args...))
}

// runGuarded runs f under a watchdog. If f has not returned, it still has the
// fabric, and the rank must not be used again.
func (r *rank) runGuarded(timeout time.Duration, f func()) (returned bool, err error) {
	watchdog := time.AfterFunc(timeout, func() { r.errorf("%w after %v", errWatchdog, timeout) })
	defer watchdog.Stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if v := recover(); v != nil {
				r.errorf("panic: %v\n%s", v, debug.Stack())
			}
		}()
		f()
	}()
	select {
	case <-done:
	case <-r.ctx.Done():
		select {
		case <-done:
		case <-time.After(timeout):
			return false, fmt.Errorf("%w, and a call of the fabric has not returned", context.Cause(r.ctx))
		}
	}
	err = context.Cause(r.ctx)
	if errors.Is(err, errWatchdog) && r.stuck != "" {
		err = fmt.Errorf("%w waiting for %s", err, r.stuck)
	}
	return true, err
}

func (r *rank) wakeUp() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *rank) failed(err *fabric.PeerError) {
	if !r.called("Failed") {
		return
	}
	switch {
	case err.Rank != r.victim:
		r.abort(err)
	case r.victimFailed:
		r.errorf("Failed was called twice for rank %d", err.Rank)
	default:
		r.victimFailed = true
	}
}

// called notes a call from the fabric, and reports whether it was allowed.
func (r *rank) called(name string) bool {
	if !r.polling.Load() {
		r.errorf("%s was called outside Progress", name)
		return false
	}
	r.events++
	return true
}

func (r *rank) progress() bool {
	before := r.events
	r.polling.Store(true)
	worked := r.f.Progress()
	r.polling.Store(false)
	if !worked && r.events != before {
		r.errorf("Progress called Done or Failed, and reported that nothing happened")
	}
	return worked
}

// wait drives the fabric until cond holds. It sleeps at the first chance and
// sets no timer, so that any case hangs on a lost wake-up. A cond that depends
// on another goroutine needs it to call wakeUp.
func (r *rank) wait(what string, cond func() bool) {
	for !r.reached(what, cond) {
		if r.progress() {
			continue
		}
		select {
		case <-r.wake: // a stale wake-up would hide a lost one
			continue
		default:
		}
		if !r.f.Arm() {
			runtime.Gosched()
			continue
		}
		select {
		case <-r.wake:
		case <-r.ctx.Done():
			what += ", asleep after Arm"
		}
	}
}

// poll is like wait, but never calls Arm.
func (r *rank) poll(what string, cond func() bool) {
	for !r.reached(what, cond) {
		if !r.progress() {
			time.Sleep(10 * time.Microsecond) // the peer may need this core
		}
	}
}

// pollFor drives the fabric for a while, to give a faulty one the chance to misbehave.
func (r *rank) pollFor(d time.Duration) {
	end := time.Now().Add(d)
	r.poll("a pause to end", func() bool { return time.Now().After(end) })
}

// reached reports whether cond holds, unless the case has failed.
func (r *rank) reached(what string, cond func() bool) bool {
	r.exitIfFailed(what)
	return cond()
}

// exitIfFailed ends the case's goroutine if the case has failed, and records what
// it was waiting for.
func (r *rank) exitIfFailed(what string) {
	if r.ctx.Err() != nil {
		r.stuck = what
		runtime.Goexit()
	}
}

// await waits for the requests to complete.
func (r *rank) await(qs ...*request) {
	for _, q := range qs {
		if !q.done {
			r.wait(q.String(), func() bool { return q.done })
		}
	}
}

// awaitAll waits for every pending request.
func (r *rank) awaitAll() {
	r.wait("its pending operations", func() bool { return r.pending == 0 })
}

// controlChannel, in context 0, is kept for the suite's own messages.
const controlChannel = fabric.Channels - 1

// sendrecvEmpty sends an empty message to one rank, and receives one from another. Whatever
// the latter sent earlier to context 0 has then arrived.
func (r *rank) sendrecvEmpty(to, from, tag int) {
	r.await(r.expect(msg(from, tag, 0).on(0, controlChannel)), r.send(msg(to, tag, 0).on(0, controlChannel)))
}

// pairBarrier is a barrier for the rank and its partner.
func (r *rank) pairBarrier() { r.sendrecvEmpty(r.peer, r.peer, 0) }

// barrier is a dissemination barrier. It also connects all ranks into one graph, along
// which a failure spreads.
func (r *rank) barrier() {
	for d := 1; d < r.size; d *= 2 {
		r.sendrecvEmpty(r.ahead(d), r.ahead(-d), d)
	}
}

// ahead returns the rank d places on around the ring.
func (r *rank) ahead(d int) int { return (r.id + d + r.size) % r.size }

// oobBarrierIdle is an out-of-band barrier, during which the fabric gets no call.
func (r *rank) oobBarrierIdle() {
	r.enterOOBBarrier()
	r.exitIfFailed("the other ranks, without driving the fabric")
}

// oobBarrier is like oobBarrierIdle, but drives the fabric meanwhile.
func (r *rank) oobBarrier() {
	var all atomic.Bool
	go func() {
		r.enterOOBBarrier()
		all.Store(true)
		r.wakeUp()
	}()
	r.wait("the other ranks", all.Load)
}

func (r *rank) enterOOBBarrier() {
	if err := r.oob.Barrier(r.ctx); err != nil {
		r.errorf("bootstrap barrier: %w", err)
	}
}

// eachWay runs f twice, with one partner as the sender and then the other. A
// rank without a partner is both.
func (r *rank) eachWay(f func(sender, receiver bool)) {
	for _, turn := range [][2]int{{r.id, r.peer}, {r.peer, r.id}} {
		f(turn[0] <= turn[1], turn[0] >= turn[1])
		r.awaitAll()
		r.pairBarrier()
	}
}

// endCase keeps one case's messages from the next, and holds back this rank's
// result until all ranks have passed.
func (r *rank) endCase() {
	if r.f == nil {
		return
	}
	r.awaitAll()
	r.checkAbsent(anything)
	r.barrier()
}

// close closes the fabric, and then calls Stats, which must still work.
func (r *rank) close(ctx context.Context) error {
	f := r.f
	r.f = nil
	err := f.Close(ctx)
	f.Stats()
	return err
}

// leave closes the fabric in the way that its peers see as a failure.
func (r *rank) leave() {
	if r.f != nil {
		ctx, cancel := context.WithCancel(r.ctx)
		cancel()
		_ = r.close(ctx) // it may report the ended context, or not
	}
}
