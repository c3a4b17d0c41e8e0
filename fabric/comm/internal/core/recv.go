package core

// The fast paths of a receive that has no options. They take an
// operation from the receivePool, and leave every other case to transfer.go. Recv and Irecv
// begin alike, and Sendrecv repeats Recv's direct receive. A shared function would cost each
// message a call, which is 4 % of a stream of short ones.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// Recv implements comm.Recv.
func (t *Team) Recv(ctx context.Context, buf []byte, src, tag int) (Status, error) {
	if !t.isSourceOrAny(src) || !isTagOrAny(tag) || errs.CheckContext(ctx) != nil {
		return runTransfer(ctx, t.Call(VerbRecv, src, tag), buf)
	}
	w := t.worker
	w.Lock()
	if t.disturbed || !w.receives.isReady() && !w.reserveReceive() {
		w.Unlock()
		return runTransfer(ctx, t.Call(VerbRecv, src, tag), buf)
	}
	op := w.receives.free // a direct receive borrows only its envelope, which must be on the heap
	op.Peer, op.Tag, op.Context = t.peerOrAny(src), tag, t.context
	if w.triesDirect() {
		if size, ok := w.direct.RecvDirect(&op.Envelope, buf, w.maySpin); ok {
			w.directTries = 0
			status := t.statusOf(op.Envelope, size)
			t.inTransit--
			w.PollIfDue()
			w.Unlock()
			return status, nil
		}
	}
	w.receives.take(t, buf, src, tag)
	if w.fabric.Recv(&op.Op) {
		pooledReceiveDone(&op.Op)
		w.PollIfDue()
	} else {
		_ = w.Wait(ctx, &op.waiters, func() bool { return op.finished }, op.Awaited) // Result reports it
	}
	status, err := op.Status, error(nil)
	if op.finished && op.Err == nil {
		op.finished = false
		w.receives.put(op)
	} else {
		status, err = op.Result(ctx)
	}
	w.Unlock()
	return status, err
}

// TryRecvOnChannelLocked receives a member's next message on one of the library's channels, if it can do so
// directly. It may spin for a moment. If it reports false, it has done nothing.
func (t *Team) TryRecvOnChannelLocked(channel uint8, buf []byte, src int) (tag, size int, ok bool) {
	w := t.worker
	if t.disturbed || !w.triesDirect() {
		return 0, 0, false
	}
	w.wanted = t.From(src, AnyTag, channel)
	size, ok = w.direct.RecvDirect(&w.wanted, buf, w.maySpin)
	if ok {
		w.directTries = 0
	}
	return w.wanted.Tag, size, ok
}

// RecvsDirectlyLocked reports whether a member is connected by a link that allows such receives, as shm does.
func (t *Team) RecvsDirectlyLocked(src int) bool {
	return t.worker.direct != nil && t.worker.direct.HasTaker(t.JobRank(src))
}

func (w *Worker) triesDirect() bool { return w.direct != nil && !w.PollIsDue() && w.directTries.next() }

// directTries counts the blocking receives since the last that was direct.
type directTries uint

// next reports whether a receive should try the direct path. That always fails for long messages
// or a slow peer, so after a few failures only one in sixteen tries.
func (n *directTries) next() bool {
	*n++
	return *n <= 4 || *n%16 == 0
}

// Irecv implements comm.Irecv.
func (t *Team) Irecv(buf []byte, src, tag int) *Request {
	if !t.isSourceOrAny(src) || !isTagOrAny(tag) || t.worker.checksLoans() {
		return startTransfer(t.Call(VerbRecv, src, tag), buf)
	}
	w := t.worker
	w.Lock()
	if t.disturbed || !w.receives.isReady() && !w.reserveReceive() {
		w.Unlock()
		return startTransfer(t.Call(VerbRecv, src, tag), buf)
	}
	op := w.receives.take(t, buf, src, tag)
	op.Peer, op.Tag, op.Context = t.peerOrAny(src), tag, t.context
	if w.slabLeft == 0 {
		w.newSlab()
	}
	r := w.takeRequest(op, operationOutcome(op))
	op.request = r
	if w.fabric.Recv(&op.Op) {
		pooledReceiveDone(&op.Op)
	}
	w.Unlock()
	return r
}

func (t *Team) isSourceOrAny(src int) bool { return t.Has(src) || src == AnySource && t.Job() != nil }

func isTagOrAny(tag int) bool { return uint(tag-AnyTag) <= MaxTag-AnyTag }

// pooledReceiveDone is [Operation.Finish], with the usual case written out: the receive has
// succeeded, is in no list, and has nobody to wake.
func pooledReceiveDone(done *fabric.Op) {
	op := operationOf(done)
	if op.Err != nil || !fitsShortOutcome(op.Size) && op.request != nil || op.list != nil || op.done != nil || op.watches != nil || !op.waiters.Empty() {
		op.Finish()
		return
	}
	t, source := op.Call.Team, op.Call.Rank
	t.inTransit--
	if source == AnySource {
		source, _ = t.members.RankOf(op.Peer)
	}
	if r := op.request; r != nil {
		r.outcome = shortOutcome(source, op.Tag, op.Size)
		op.worker.receives.put(op)
	} else {
		op.onFabric, op.finished = false, true
		op.Status = Status{source, op.Tag, op.Size}
	}
}

// finishReceive is the part of Finish for one of the program's receives.
func (op *Operation) finishReceive() {
	truncated := op.Err == fabric.ErrTruncated //nolint:errorlint // fabrics give it bare, and this is the fast path
	if op.Err != nil && !truncated {
		op.Status = Status{Source: op.Call.Rank, Tag: op.Call.Tag}
		return
	}
	t := op.Call.Team
	t.inTransit--
	op.Status = t.statusOf(op.Envelope, op.Size)
	if truncated {
		op.Call.Rank, op.Call.Tag = op.Status.Source, op.Status.Tag // the error names them, and not a wildcard
		op.Err = fmt.Errorf("%w: %d bytes sent, buffer holds %d", fabric.ErrTruncated, op.Size, op.BufferSize())
	}
}

func (t *Team) statusOf(env fabric.Envelope, size int) Status {
	source, _ := t.members.RankOf(env.Peer)
	return Status{source, env.Tag, size}
}
