package comm

// Closing in good order:
//
//  1. Waves over the world, until every rank is here and no handler has work.
//     A rank then shuts its teams, and discards what arrives for them. One
//     with no handlers does so at once, which frees any rank that is blocked
//     in sending to it.
//  2. Each rank waits for its matched receives and flushes all that it sent.
//  3. A barrier, after which nobody needs anything of anybody.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// maxNamedDiscards is how many discarded messages a closing rank reports to
// their senders. The senders of any more see success, as after Discard.
const maxNamedDiscards = 1024

type closingState struct {
	strays []*exchange // those of destroyed teams that still had operations

	discards     int
	firstDiscard string
	held         []*operation // sends that were unfinished when the job shut, oldest first
	refused      map[fabric.Message]int
	unfinished   waits.List // the program's operations that Close has failed
}

// Close leaves the job. It is collective, and may be repeated. It runs posted
// handlers, flushes windows and finishes matched transfers. It discards
// unmatched messages, other requests give [ErrClosed], and it warns of both.
//
// After a peer's failure, or when the context ends, it waits for nobody: it
// frees the rank's resources and returns that error, and to any rank that still
// needs this one, it has failed. In a deferred call that a panic runs, even one
// that has recovered, it returns an error and does nothing, so that the panic
// ends the job with its trace.
func (j *Job) Close(ctx context.Context) error {
	if err := j.close(ctx); err != nil {
		return fmt.Errorf("close: %w", err)
	}
	return nil
}

func (j *Job) close(ctx context.Context) error {
	switch {
	case j.unset():
		return invalidf("the job is nil")
	case ctx == nil:
		return errNilContext
	case panicking():
		return errors.New("skipped during a panic")
	}
	j.driver.Lock()
	if j.inHandler(ctx) {
		j.driver.Unlock()
		return errInHandler
	}
	if j.state > jobOpen {
		j.driver.Unlock()
		return waitForFirstClose(ctx, j.left)
	}
	defer close(j.left)

	j.state = jobClosing
	traced := j.world.traceCollective("close", 0)
	err := ctx.Err()
	if err == nil {
		err = j.leave(ctx)
	}
	j.shut()
	err = j.stop(ctx, err)
	traced(err)
	j.stopTracing()
	j.driver.Unlock()

	j.driver.Join()
	// The launcher hears of an early Close too: this rank did not crash.
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	return errors.Join(err, j.session.Close(farewell))
}

// farewellTimeout bounds the wait for the launcher's answer.
const farewellTimeout = 30 * time.Second

func waitForFirstClose(ctx context.Context, finished <-chan struct{}) error {
	select {
	case <-finished:
	case <-ctx.Done():
	}
	select {
	case <-finished:
		return nil
	default:
		return ctx.Err()
	}
}

// leave is the collective part of Close.
func (j *Job) leave(ctx context.Context) error {
	x, activity := j.world.startTeardown(ctx), &j.driver.Activity
	for t := range j.contexts.live() {
		t.desert()
		t.reconsiderPosts()
	}
	if !j.posts.anyHandlers {
		j.shut()
	}
	x.windDown(func() bool { return j.posts.running == 0 }, j.shut, func() tally {
		return tally{posted: j.posts.posted, handled: j.posts.handled, open: boolCount(j.state < jobShut)}
	})
	if x.err != nil {
		return x.err
	}

	// A Destroy that some member never called would wait for ever.
	j.state = jobLeaving
	for t := range j.contexts.live() {
		if other := t.collectives.teardown; other != nil && other != x {
			other.abort(errJobClosed)
		}
	}
	for _, w := range j.windows.all {
		w.startFlushAll()
	}
	x.start(func(op *fabric.Op) bool {
		op.Peer = fabric.AllPeers
		return j.fabric.Flush(op)
	})
	x.Wait()
	x.waitUntil(activity, j.settled)
	allreduce(x, &x.tally, sumTallies) // a barrier that needs no connections but those of the waves
	return x.err
}

// settled reports whether the program's own operations have all finished.
func (j *Job) settled() bool {
	for t := range j.contexts.live() {
		if t.active.first != nil {
			return false
		}
	}
	for _, w := range j.windows.all {
		if w.active.first != nil {
			return false
		}
	}
	return j.tasks == 0
}

// shut refuses further calls on every team, and starts to discard messages.
func (j *Job) shut() {
	if j.state >= jobShut {
		return
	}
	j.state = jobShut
	j.receivers.enlist()
	for t := range j.contexts.live() {
		t.active.each(j.closing.withdraw)
		t.shut()
		t.endCollectives()
		t.active.each(j.closing.hold)
	}
	for _, w := range j.windows.all {
		w.gate.Close()
	}
	for i := range j.contexts.released.Len() {
		j.discardAll(*j.contexts.released.At(i), channelUser, func(op *operation) { j.closing.discarded(j, nil, messageOf(op)) })
	}
}

// stop closes the fabric, and fails whatever is left. Cause is why the orderly
// part has failed, if it has.
func (j *Job) stop(ctx context.Context, cause error) error {
	j.state = jobClosed
	closing := j.detachFabric()
	j.stall.stop()
	j.endLife()
	if cause != nil {
		ctx = j.lifetime
	} else if c := &j.closing; c.discards > 0 {
		j.logger.Warn("Close discarded messages that were never received", "count", c.discards, "first", c.firstDiscard)
	}
	j.warnOfStuckPosts()

	// The fabric may wait for peers here.
	j.driver.Unlock()
	err := closing.Close(ctx)
	j.driver.Lock()

	abandon := func(l *operationList) {
		for l.first != nil {
			l.first.fail(errJobClosed)
		}
	}
	for _, w := range j.windows.all {
		abandon(&w.active)
		abandon(&w.serving)
	}
	exchanges := j.closing.strays
	for t := range j.contexts.live() {
		abandon(&t.active)
		t.dropBoard()
		exchanges = append(exchanges, t.collectives.exchange, t.collectives.teardown)
	}
	for _, x := range slices.DeleteFunc(exchanges, func(x *exchange) bool { return x == nil }) {
		x.abort(errJobClosed)
		abandon(&x.active)
	}
	abandon(&j.service.ops)
	j.closing.deliverHeld()
	if l := j.closing.unfinished; cause == nil && len(l.Items) > 0 {
		j.logger.Warn("Close ended requests that had not finished", "count", len(l.Items)+l.More, "requests", l.String())
	}
	for _, w := range j.windows.all {
		w.release()
	}
	j.driver.Broadcast(&j.driver.Activity)
	if cause != nil {
		return cause
	}
	return err
}

// detachFabric returns the fabric, and leaves the job no way to reach it or its memory.
func (j *Job) detachFabric() fabric.Fabric {
	f := j.fabric
	closed := closedFabric{f.Info(), f.Stats()}
	j.driver.Stop()
	j.fabric, j.backEnd, j.prefetchHint = closed, closed, new(link.PrefetchHint)
	return f
}

func messageOf(op *operation) fabric.Message {
	return fabric.Message{Envelope: op.Envelope, Size: op.Size}
}

// discarded notes a message that Close has dropped. Its team may be nil.
func (c *closingState) discarded(j *Job, t *Team, m fabric.Message) {
	if j.state < jobShut {
		return // Destroy has dropped it, which is no surprise
	}
	if c.discards++; c.discards == 1 {
		c.firstDiscard = describeMessage(t, m)
	}
	// A flush does not wait for a notice to be read, unless that is synchronous.
	if m.Peer == j.rank {
		c.noteDiscarded(j, fabric.Message{Envelope: fabric.Envelope{Peer: m.Peer, Context: m.Context, Tag: m.Tag}, Size: m.Size})
	} else if c.discards <= maxNamedDiscards {
		j.notify(m.Peer, noticeDiscarded, notice{context: uint64(m.Context), a: uint64(m.Tag), b: uint64(m.Size)}, nil, fabric.Sync)
	}
}

// withdraw fails a receive that has not matched when the job shuts.
func (c *closingState) withdraw(op *operation) {
	if call := op.call; op.verb == verbRecv && op.withdraw(errJobClosed) {
		c.unfinished.Add(1, call.String)
	}
}

// hold keeps back the result of a send that is unfinished when the job shuts. To
// the fabric a discarded message has been received, and only the receiver's
// notice tells the two apart.
func (c *closingState) hold(op *operation) {
	if op.verb == verbSend {
		op.held = true
		c.held = append(c.held, op)
	}
}

func (c *closingState) noteDiscarded(j *Job, m fabric.Message) {
	if j.state == jobOpen {
		return // we hold nothing yet
	}
	if c.refused == nil {
		c.refused = make(map[fabric.Message]int)
	}
	c.refused[m]++
}

// deliverHeld gives held sends their results. Of those with one envelope and
// size, it is the last to start that were not received.
func (c *closingState) deliverHeld() {
	for _, op := range slices.Backward(c.held) {
		if m := (fabric.Message{Envelope: op.Envelope, Size: len(op.Buf)}); c.refused[m] > 0 && op.Err == nil {
			c.refused[m]--
			c.unfinished.Add(1, op.String)
			op.Err = fmt.Errorf("%w, and the message was never received", errJobClosed)
		}
		op.held = false
		op.finish()
	}
	c.held = nil
}
