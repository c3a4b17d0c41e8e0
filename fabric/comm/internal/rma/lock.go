package rma

// The program's lock on a member's array. Its owner keeps a queue of tickets, of which the first has
// the lock. Whoever polls there serves it.
//
//	acquire  →             with the number of a ticket, which the answers carry too
//	         ←  behind     whose ticket is just before this one, whenever that changes; for reports
//	         ←  granted    or else lost, if a member has died with the lock
//	release  →             of the lock, or of a ticket that has been given up
//
// It has nothing to do with the lock that package permit takes for a long accumulate.

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A controlLock's Header is the receiver's id for the window, a lockMessage, the ticket's number, and for
// lockBehind and lockLost, the member in question.
const controlLock core.ControlKind = 9

type lockMessage uint64

const (
	lockAcquire lockMessage = iota
	lockRelease
	lockBehind
	lockGranted
	lockLost
)

var (
	verbLock   = &core.Verb{Name: "lock", Preposition: "at", Needs: core.NeedsNothing}
	verbUnlock = &core.Verb{Name: "unlock", Preposition: "at"}

	errNotHeld      = errs.Invalidf("this rank does not hold the lock")
	errDiedWithLock = errors.New("it held the lock")
)

// lockState is a window's locks, as one member knows them.
type lockState struct {
	// Of its own array.
	queue ticketQueue // if the first ticket's member has failed, that keeps the lock for good

	// Of its tickets on any array.
	lastNumber uint64
	waiting    map[uint64]*lockWait // by their tickets' numbers
	held       map[int]uint64       // the tickets' numbers, by owner
}

// A lockWait is a call of Lock that waits for its answer.
type lockWait struct {
	call     core.Call
	behind   int // the member whose ticket is before this one, or ProcNull
	answered bool
	err      error
	waiters  progress.Queue
}

// awaited names the member in front, and not the owner, which need make no call.
func (l *lockWait) awaited() waits.Wait {
	wait := l.call.Awaited()
	if l.behind != core.ProcNull {
		wait.What += fmt.Sprintf(", behind rank %d", l.behind)
		wait.Peers = []int{l.call.Team.JobRank(l.behind)}
	}
	return wait
}

// Lock implements comm.Window.Lock.
func (w *Window) Lock(ctx context.Context, rank int) error {
	return w.withMember(ctx, verbLock, rank, func() error {
		l := w.feature.lockWaits.Get()
		defer w.feature.lockWaits.Put(l)
		l.call, l.behind, l.answered, l.err = w.team.Call(verbLock, rank, 0), core.ProcNull, false, nil
		if w.locks.waiting == nil {
			w.locks.waiting, w.locks.held = map[uint64]*lockWait{}, map[int]uint64{}
		}
		w.locks.lastNumber++
		number := w.locks.lastNumber
		w.locks.waiting[number] = l
		w.sendLockMessageLocked(rank, lockAcquire, number, 0)

		endSpan := l.call.TraceLocked(trace.Access, 0)
		err := w.team.Worker().WaitUntil(ctx, &l.waiters, func() bool { return l.answered }, l.awaited)
		if l.answered {
			endSpan(l.err)
			return l.call.Wrap(l.err)
		}
		endSpan(err)
		w.withdrawLocked(number, nil)
		return fmt.Errorf("%s: %w", l.awaited().What, err)
	})
}

// Unlock implements comm.Window.Unlock.
func (w *Window) Unlock(ctx context.Context, rank int) error {
	return w.withMember(ctx, verbUnlock, rank, func() error {
		call, number := w.team.Call(verbUnlock, rank, 0), w.locks.held[rank]
		if number == 0 {
			return call.Wrap(errNotHeld)
		}
		if err := w.awaitFlushesLocked(ctx, w.appendFlushLocked(nil, rank)); err != nil {
			return call.Wrap(err)
		}
		if w.locks.held[rank] != number { // another goroutine has released it during the flush
			return call.Wrap(cmp.Or(w.checkOpenLocked(), errNotHeld))
		}
		delete(w.locks.held, rank)
		endSpan := call.TraceLocked(trace.Access, 0)
		w.sendLockMessageLocked(rank, lockRelease, number, 0)
		endSpan(nil)
		return nil
	})
}

func (w *Window) sendLockMessageLocked(to int, m lockMessage, number uint64, member int) {
	h := core.Header{w.targets[to].id, uint64(m), number, uint64(member)}
	w.team.Worker().SendControl(w.team.JobRank(to), controlLock, h, nil, 0)
}

// answerLocked ends a call of Lock.
func (w *Window) answerLocked(number uint64, err error) {
	l := w.locks.waiting[number]
	delete(w.locks.waiting, number)
	l.answered, l.err = true, err
	w.team.Worker().Broadcast(&l.waiters)
}

// withdrawLocked gives up a ticket. If it has been granted meanwhile, that releases the lock.
func (w *Window) withdrawLocked(number uint64, reason error) {
	w.sendLockMessageLocked(w.locks.waiting[number].call.Rank, lockRelease, number, 0)
	w.answerLocked(number, reason)
}

// giveUpLocksLocked is for a window that takes no more calls, so that nobody waits for this member.
func (w *Window) giveUpLocksLocked(reason error) {
	for number := range w.locks.waiting {
		w.withdrawLocked(number, reason)
	}
	for rank, number := range w.locks.held {
		delete(w.locks.held, rank)
		flushes := w.appendFlushLocked(nil, rank)
		if len(flushes) == 0 {
			w.sendLockMessageLocked(rank, lockRelease, number, 0)
			continue
		}
		w.team.Worker().AllOf(flushes).WhenFinished(func(op *core.Operation) {
			op.Free()
			w.sendLockMessageLocked(rank, lockRelease, number, 0)
		})
	}
}

// endLockWaitsLocked is for a team that is revoked, or a rank that is about to fail. Every member
// will hear of that, so no lock is passed on.
func (w *Window) endLockWaitsLocked(reason error) {
	for number := range w.locks.waiting {
		w.answerLocked(number, reason)
	}
	clear(w.locks.held)
}

func (f *feature) receiveLock(from int, h core.Header, _ []byte) bool {
	w, m, number, member := f.windows[h[0]], lockMessage(h[1]), h[2], int(h[3])
	if w == nil { // a release or an answer may outlast the window
		return true
	}
	rank, isMember := w.team.RankOf(from)
	if !isMember || m > lockLost || number == 0 || !w.team.Has(member) {
		return false
	}
	switch l := w.locks.waiting[number]; {
	case m == lockAcquire || m == lockRelease:
		w.serveLockLocked(m, ticket{rank, number})
	case l == nil: // the ticket has been withdrawn
	case m == lockBehind:
		l.behind = member
	case m == lockGranted:
		w.locks.held[rank] = number
		w.answerLocked(number, nil)
	default:
		f.job.SuspectLocked(w.team.JobRank(member))
		w.answerLocked(number, &fabric.PeerError{Rank: w.team.JobRank(member), Err: errDiedWithLock})
	}
	return true
}

// serveLockLocked takes a member's acquire or release. One from a member that has failed comes too
// late: nobody would release its ticket, or the waiters have been told that its lock is lost.
func (w *Window) serveLockLocked(m lockMessage, t ticket) {
	switch queue := &w.locks.queue; {
	case w.hasFailedLocked(t.rank):
	case m == lockAcquire && !queue.has(t):
		queue.push(t)
		w.tellTicketLocked(t)
	case m == lockRelease && queue.has(t):
		w.removeTicketLocked(t)
	}
}

func (w *Window) hasFailedLocked(rank int) bool { return w.team.CheckAliveLocked(rank) != nil }

// tellTicketLocked tells a ticket's member where that stands in the queue. If the lock is lost, it
// also removes the ticket.
func (w *Window) tellTicketLocked(t ticket) {
	queue := &w.locks.queue
	switch holder := queue.first(); {
	case t == holder:
		w.sendLockMessageLocked(t.rank, lockGranted, t.number, 0)
	case w.hasFailedLocked(holder.rank):
		queue.remove(t)
		w.sendLockMessageLocked(t.rank, lockLost, t.number, holder.rank)
	default:
		w.sendLockMessageLocked(t.rank, lockBehind, t.number, queue.before[t].rank)
	}
}

// removeTicketLocked takes a ticket out of the queue, and tells the one behind it.
func (w *Window) removeTicketLocked(t ticket) {
	if next := w.locks.queue.remove(t); next != noTicket {
		w.tellTicketLocked(next)
	}
}

// failLocksLocked follows a member's failure. What a holder was changing may be half done, so its lock
// passes to nobody.
func (w *Window) failLocksLocked(failed int, err *fabric.PeerError) {
	for number, l := range w.locks.waiting {
		if l.call.Rank == failed {
			w.answerLocked(number, err)
		}
	}
	holder := w.locks.queue.first()
	for t := range w.locks.queue.all {
		switch {
		case t == holder:
		case holder.rank == failed:
			w.tellTicketLocked(t)
		case t.rank == failed:
			w.removeTicketLocked(t)
		}
	}
}
