package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// An Exchange carries the messages of one collective at a time, as the
// [algorithm.Exchange] of its Member. Every method needs the worker's lock, and releases
// it to wait, to call the program's Op, and to combine long vectors.
//
// Collectives on a team run in order, so a receive takes whatever its peer sends
// next. The tag then shows, at no cost, whether the peer is in the same one.
type Exchange struct {
	// Member runs the algorithms. After a failure they return at once.
	Member algorithm.Member

	state   *teamState
	channel uint8
	placed  bool               // Member knows the team's hosts; never for Destroy and Close
	onHost  *algorithm.Member  // this rank among the members of its host, if there are others
	segment *algorithm.Segment // theirs, or nil

	// The collective that is running.
	ctx       context.Context // nil between collectives
	signature Signature
	seq       uint64
	tag       int
	combiner  Combiner
	err       error // once set, the exchange carries nothing more

	active             core.List
	waiters            progress.Queue
	sendDone, recvDone func(*core.Operation) // method values, made once
	borrowed           *bufpool.Buffer       // scratch that the team does not keep
	inFlight           *core.Operation       // after an interruption; finishes when active empties
	unlocked           bool                  // WithoutLock is running
	scheduled          scheduled
	watch              segmentWatch
	latestOp           knownOp
	opLookedUp         bool // latestOp is the combiner's

	// Buffers that would otherwise be allocated by each collective.
	comparison comparison
	counts     core.Counts
	vote       bool
	blocks     algorithm.BlockSummary
	offsets    []int
}

func (s *teamState) newExchange(channel uint8) *Exchange {
	x := s.feature.spareExchanges.Get()
	if x.sendDone == nil {
		x.sendDone, x.recvDone = x.transferDone, x.checkReceived
	}
	x.state, x.channel, x.watch.exchange = s, channel, x
	x.Member = algorithm.Member{Exchange: x, Rank: s.team.Rank(), Size: s.team.Size(), ScratchLimit: s.scratchLimit, ElemSize: 1}
	return x
}

// recycleExchanges is for a team that has ended with no collective under way. Reusing them halves
// what a new team allocates.
func (s *teamState) recycleExchanges() {
	for x := range s.exchanges {
		if x.TransfersFinished() {
			*x = Exchange{sendDone: x.sendDone, recvDone: x.recvDone}
			s.feature.spareExchanges.Put(x)
		}
	}
	s.exchange, s.teardown = nil, nil
}

// Context returns that of the collective's call.
func (x *Exchange) Context() context.Context { return x.ctx }

// Failed implements [algorithm.Exchange].
func (x *Exchange) Failed() bool { return x.err != nil }

// Send implements [algorithm.Exchange].
func (x *Exchange) Send(to int, data []byte) {
	if x.err == nil {
		x.state.team.SendOnChannelLocked(x.channel, data, to, x.tag, x.scheduled.call == nil, &x.active, x.sendDone)
	}
}

// Recv implements [algorithm.Exchange].
func (x *Exchange) Recv(from int, buf []byte) {
	if x.err != nil {
		return
	}
	op := x.newReceive(from)
	op.Buf = buf
	op.Recv(&x.active)
}

// RecvAndWait implements [algorithm.Exchange].
func (x *Exchange) RecvAndWait(from int, buf []byte) bool {
	if x.err == nil && x.active.Empty() {
		if tag, size, ok := x.state.team.TryRecvOnChannelLocked(x.channel, buf, from); ok {
			x.Abort(x.checkMessage(from, tag, size, len(buf)))
			return x.Wait()
		}
	}
	x.Recv(from, buf)
	return x.Wait()
}

// newReceive returns one for a member's next message, which has yet to be given a buffer and started.
func (x *Exchange) newReceive(from int) *core.Operation {
	op := x.state.worker.NewOperation(core.Call{Rank: from})
	op.Envelope, op.Then = x.state.team.From(from, core.AnyTag, x.channel), x.recvDone
	return op
}

func (x *Exchange) checkReceived(op *core.Operation) {
	if matched := op.Err == nil || errors.Is(op.Err, fabric.ErrTruncated); matched {
		op.Err = x.checkMessage(op.Call.Rank, op.Tag, op.Size, op.BufferSize())
	}
	x.transferDone(op)
}

// checkMessage finds out from a message whether its sender is in the same collective.
func (x *Exchange) checkMessage(from, tag, size, expected int) error {
	if tag == x.tag && size == expected {
		return nil
	}
	return x.mismatch(from, tag, x.lengthsDiffer(expected, from, size))
}

// lengthsDiffer returns the evidence of a mismatch.
func (x *Exchange) lengthsDiffer(expected, from, sent int) string {
	return fmt.Sprintf(": rank %d expected a message of %d bytes, and rank %d sent one of %d", x.Member.Rank, expected, from, sent)
}

func (x *Exchange) transferDone(op *core.Operation) {
	err := op.Err
	op.Free()
	if err != nil {
		x.Abort(err)
	}
	if !x.active.Empty() {
		return
	}
	x.state.worker.Broadcast(&x.waiters)
	if whole := x.inFlight; whole != nil {
		x.inFlight = nil
		whole.Finish()
	}
	if x.scheduled.call != nil {
		x.scheduled.resume()
	}
}

// Abort fails the collective and withdraws what it can, unless err is nil. The first
// error stands.
func (x *Exchange) Abort(err error) {
	if err == nil || x.err != nil {
		return
	}
	x.err = err
	for op := range x.active.All() {
		op.Withdraw(err)
	}
	w := x.state.worker
	w.Broadcast(&x.waiters)
	w.Broadcast(&w.Activity)
	x.scheduled.resume()
}

// Override is Abort with an error that takes the place of any earlier one.
func (x *Exchange) Override(err error) {
	x.Abort(err)
	x.err = cmp.Or(err, x.err)
}

// Require aborts with err, unless that is nil, and reports whether the collective goes on.
func (x *Exchange) Require(err error) bool {
	x.Abort(err)
	return x.err == nil
}

// Wait implements [algorithm.Exchange].
func (x *Exchange) Wait() bool {
	if x.transfersAreSettled() {
		x.state.worker.FlushDeferred()
	} else {
		x.awaitTransfers()
	}
	return x.err == nil
}

func (x *Exchange) transfersAreSettled() bool { return x.active.Empty() || x.err != nil }

func (x *Exchange) awaitTransfers() {
	w := x.state.worker
	beforeSleep := func() bool {
		x.Abort(x.checkSleepers())
		if x.Member.Rings != nil { // a member may yet hand off, in another collective
			x.watch.set(awaitsMessages)
		}
		return x.transfersAreSettled()
	}
	err := w.WaitChecking(x.ctx, &x.waiters, x.transfersAreSettled, beforeSleep, x.awaited)
	x.watch.stop()
	if err != nil {
		x.Abort(w.Explain(err, x.awaited()))
	}
}

// TransfersFinished implements [algorithm.Stepper].
func (x *Exchange) TransfersFinished() bool { return x.active.Empty() }

// WaitUntil waits for something that the fabric's progress brings about, and reports
// whether the collective goes on.
func (x *Exchange) WaitUntil(done func() bool) bool {
	w := x.state.worker
	over := func() bool { return x.err != nil || done() }
	if err := w.WaitUntil(x.ctx, &w.Activity, over, x.awaited); err != nil {
		x.Abort(err)
	}
	return x.err == nil
}

// awaited describes a wait in the collective that the exchange carries.
func (x *Exchange) awaited() waits.Wait {
	s := x.state
	wait := s.awaited(x.signature, x.seq)
	if x == s.feature.closing {
		wait = waits.Wait{What: "Close", Collective: waits.Collective{Team: core.CloseTeamName, N: 1}}
	}
	for op := range x.active.All() {
		if op.Peer >= 0 {
			wait.Peers = append(wait.Peers, op.Peer)
		}
	}
	if x.segment != nil {
		for _, index := range x.segment.MissingRanks() {
			wait.Peers = append(wait.Peers, s.team.JobRank(s.rankOnHost(index)))
		}
	}
	if rings := x.Member.Rings; rings != nil {
		for rank := range rings.Awaited {
			wait.Peers = append(wait.Peers, s.team.JobRank(rank))
		}
	}
	slices.Sort(wait.Peers)
	wait.Peers = slices.Compact(wait.Peers)
	return wait
}

// Scratch implements [algorithm.Exchange].
func (x *Exchange) Scratch(n int) []byte {
	s := x.state
	if x.err != nil { // the fabric may still be using the last
		return make([]byte, n)
	}
	if s.keepsScratch && n <= s.scratchLimit && x.channel == core.ChannelCollective {
		if n > len(s.scratch) {
			size := min(max(n, 2*len(s.scratch)), s.scratchLimit)
			s.scratch = datatype.Bytes(make([]uint64, (size+7)/8)) // which is aligned for any element
		}
		return s.scratch[:n:n]
	}
	if x.borrowed == nil || n > len(x.borrowed.Bytes) {
		x.borrowed.Free()
		x.borrowed = bufpool.Get(n)
	}
	return x.borrowed.Bytes[:n:n]
}

// Copy implements [algorithm.Exchange].
func (x *Exchange) Copy(dst, src []byte) int { return cacheline.Copy(dst, src) }

// WithoutLock calls what may be slow, or is the program's own code.
func (x *Exchange) WithoutLock(f func()) {
	w := x.state.worker
	x.unlocked = true
	w.Unlock()
	f()
	w.Lock()
	x.unlocked = false
}

// reduceWith sets the reduction for the algorithms that follow.
func (x *Exchange) reduceWith(op Combiner, elemSize int, freedom algorithm.Freedom) {
	x.setOp(op)
	x.Member.ElemSize, x.Member.Freedom = max(elemSize, 1), freedom
}

// release lets go of what the collective that has just ended was using.
func (x *Exchange) release() {
	if x.borrowed != nil && x.active.Empty() { // or else the fabric may still be using the scratch
		x.borrowed.Free()
	}
	x.ctx, x.combiner, x.borrowed = nil, nil, nil
}

// allreduceValue combines one value over the team, in place.
func allreduceValue[T any](x *Exchange, v *T, op Op[T]) {
	x.reduceWith(op, datatype.Size[T](), algorithm.FixedOrder)
	x.Member.Allreduce(datatype.ValueBytes(v), datatype.ValueBytes(v))
}

// allreduceInHostOrder is allreduceValue for an Op that is commutative.
func allreduceInHostOrder[T any](x *Exchange, v *T, op Op[T]) {
	x.reduceWith(op, datatype.Size[T](), algorithm.HostOrder)
	x.Member.Allreduce(datatype.ValueBytes(v), datatype.ValueBytes(v))
}

// allreduceOnHost is allreduceValue over the members of this host.
func allreduceOnHost[T any](x *Exchange, v *T, op Op[T]) {
	x.setOp(op)
	x.onHost.ElemSize = datatype.Size[T]()
	x.onHost.Allreduce(datatype.ValueBytes(v), datatype.ValueBytes(v))
}

// AllgatherValue returns every member's value, by rank. They are valid unless the
// collective has failed.
func AllgatherValue[T any](x *Exchange, mine T) []T {
	all := make([]T, x.Member.Size)
	x.Member.Allgather(datatype.Bytes(all), datatype.ValueBytes(&mine), algorithm.EqualBlocks(datatype.Size[T]()))
	return all
}
