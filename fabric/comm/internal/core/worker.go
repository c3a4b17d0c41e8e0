package core

import (
	"context"
	"iter"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A Worker owns a fabric, the lock under which that is called, and the pools that
// operations come from. Every team is bound to a worker, and a job has one.
//
// The embedded Driver has the lock, and decides who polls the fabric. Every method needs the
// lock held, but for Lock itself and the Driver's Wake and Join.
type Worker struct {
	*progress.Driver

	// Once the worker has stopped, fabric and rma fail every operation.
	fabric fabric.Fabric
	hint   *link.PrefetchHint // the fabric's, or one that names nothing
	rma    fabric.RMA         // these six are nil if the fabric lacks them
	mapper fabric.Mapper
	lister fabric.Lister
	views  link.ViewFabric
	direct link.DirectReceiver
	peers  link.PeerTracker

	job       *Job
	sendFlags fabric.Flags // of the program's own sends
	pacer     *pacer       // of collectives' sends, or nil

	nextSend    *Operation // for the next send, which keeps it only if it does not succeed at once
	operations  freelist.List[Operation]
	receives    receivePool
	directTries directTries
	wanted      fabric.Envelope // of a direct receive on a channel, kept here so that it is not allocated
	maySpin     func() bool     // MaySpinAlone as a method value, made once
	probes      probeQueue
	loans       loans
	waitSets    waitSetPool
	slab        *[slabSize]Request
	slabLeft    uint
	buffered    int // bytes held for Buffered sends

	// Counters are the rank's own. Their embedded fabric.Stats is not used.
	Counters Stats

	// Background lists the operations that belong to no team, window or collective.
	Background List

	controlHandlers map[ControlKind]ControlHandler
	fragments       map[int][]byte // of the control message that is coming from each job rank
}

// Stats has the fields of comm.Stats, and so is assignable to that.
type Stats = struct {
	Messages, Bytes                 int64
	Splits, Creates, Dups, Destroys int64
	fabric.Stats
}

// start begins to drive a fabric.
func (w *Worker) start(f fabric.Fabric) {
	w.use(f)
	if w.views != nil {
		w.sendFlags |= link.Unhurried
	}
	w.maySpin = w.MaySpinAlone
	w.pacer = newPacer(w.job, f.Info())
	w.nextSend = w.NewOperation(Call{})
	w.Start(w.probes.start(w, f))
}

// stop returns the fabric, and leaves the worker no way to reach it or its memory.
func (w *Worker) stop() fabric.Fabric {
	f := w.fabric
	stopped := stoppedFabric{f.Info(), f.Stats()}
	w.Stop()
	w.use(stopped)
	return f
}

func (w *Worker) use(f fabric.Fabric) {
	w.fabric = f
	w.rma, _ = f.(fabric.RMA)
	w.mapper = nil
	if w.job.sharesMemory() {
		w.mapper, _ = f.(fabric.Mapper)
	}
	w.lister, _ = f.(fabric.Lister)
	w.direct, _ = f.(link.DirectReceiver)
	w.peers, _ = f.(link.PeerTracker)
	w.views = nil
	if views, ok := f.(link.ViewFabric); ok && views.TakesViews() {
		w.views = views
	}
	w.hint = new(link.PrefetchHint)
	if prefetcher, ok := f.(link.Prefetcher); ok {
		w.hint = prefetcher.PrefetchHint()
	}
}

// Stopped reports whether Close has taken the fabric away.
func (w *Worker) Stopped() bool { return w.job.state == JobClosed }

// WaitUntil is [progress.Driver.Wait], with an error that explains itself.
func (w *Worker) WaitUntil(ctx context.Context, q *progress.Queue, done func() bool, describe func() waits.Wait) error {
	if err := w.Wait(ctx, q, done, describe); err != nil {
		return w.Explain(err, describe())
	}
	return nil
}

// Explain adds what the caller cannot know to the error of an interrupted wait.
func (w *Worker) Explain(err error, wait waits.Wait) error {
	return w.job.config.Explain(w.job, err, wait)
}

// PrefetchForSend prepares for a short message to the peer of the last one.
func (w *Worker) PrefetchForSend() { w.hint.PrefetchForAny() }

// Probe is [fabric.Fabric.Probe].
func (w *Worker) Probe(want fabric.Envelope) (fabric.Message, bool) { return w.fabric.Probe(want) }

// Unmatched yields the program's messages that wait for a receive. It returns nil if the
// fabric cannot list them.
func (w *Worker) Unmatched() iter.Seq[fabric.Message] {
	if w.lister == nil {
		return nil
	}
	return w.lister.Unmatched(ChannelUser)
}

// Mapper returns the fabric's shared memory, or nil if it has none or WEFT_SHM turns it off.
// Unlike the rest of a fabric, a Mapper may be called without the lock.
func (w *Worker) Mapper() fabric.Mapper { return w.mapper }

// Regions is the part of [fabric.RMA] that starts no operation.
type Regions interface {
	Native(kind fabric.AtomicKind, size int) bool
	Alloc(size int) (fabric.Region, error)
	Free(fabric.Region)
	Attach(peer int, key []byte) (fabric.Remote, error)
	Detach(fabric.Remote)
}

// Regions returns nil if the fabric has no one-sided operations of its own. The result
// is valid until the lock is released.
func (w *Worker) Regions() Regions { return w.rma }

// Each of these starts op with the fabric's method of the same name. The operation is in
// the list until it finishes, which it may do within the call.

// Send starts a send.
func (op *Operation) Send(list *List) {
	if op.lendsView {
		op.started(op.worker.views.SendView(&op.Op, op.view), list)
	} else {
		op.started(op.worker.fabric.Send(&op.Op), list)
	}
}

// Recv starts a receive.
func (op *Operation) Recv(list *List) {
	if op.lendsView {
		op.started(op.worker.views.RecvView(&op.Op, op.view), list)
	} else {
		op.started(op.worker.fabric.Recv(&op.Op), list)
	}
}

func (op *Operation) recvClaimed(m fabric.Message, list *List) {
	if op.lendsView {
		op.started(op.worker.views.RecvClaimedView(m, &op.Op, op.view), list)
	} else {
		op.started(op.worker.fabric.RecvClaimed(m, &op.Op), list)
	}
}

// Flush starts a flush of sends.
func (op *Operation) Flush(list *List) { op.started(op.worker.fabric.Flush(&op.Op), list) }

// Put starts a native put.
func (op *Operation) Put(r fabric.Remote, offset int, list *List) {
	op.started(op.worker.rma.Put(&op.Op, r, offset), list)
}

// Get starts a native get.
func (op *Operation) Get(r fabric.Remote, offset int, list *List) {
	op.started(op.worker.rma.Get(&op.Op, r, offset), list)
}

// Atomic starts a native atomic.
func (op *Operation) Atomic(r fabric.Remote, offset int, update fabric.Atomic, list *List) {
	op.started(op.worker.rma.Atomic(&op.Op, r, offset, update), list)
}

// FlushRemote starts a flush of native puts.
func (op *Operation) FlushRemote(list *List) { op.started(op.worker.rma.FlushRemote(&op.Op), list) }
