package rma

// The program's lock on a member's array. Its owner keeps a queue of claims, of which the first has
// the lock. Whoever polls there serves it.
//
//	claim    →             with a ticket, by which the claimant knows the answers
//	         ←  behind     whose claim is just before this one, whenever that changes; for reports
//	         ←  granted    or else lost, if a member has died with the lock
//	release  →             of the lock, or of a claim that has been given up
//
// It has nothing to do with the lock that package permit takes for a long accumulate.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/report/trace"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A controlLock's Header is the receiver's id for the window, a lockMessage, the ticket, and for
// lockBehind and lockLost, the member in question.
const controlLock core.ControlKind = 9

type lockMessage uint64

const (
	lockClaim lockMessage = iota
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
	queue []claim
	lost  bool // the first claim's member has died, and keeps the lock for good

	// Of its claims on any array.
	lastTicket uint64
	waiting    map[uint64]*lockWait // by ticket
	held       map[int]uint64       // the tickets, by owner
}

// A claim is one call of Lock.
type claim struct {
	rank   int
	ticket uint64
}

// A lockWait is a call of Lock that waits for its answer.
type lockWait struct {
	call     core.Call
	behind   int // the member whose claim is before this one, or ProcNull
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
		w.locks.lastTicket++
		ticket := w.locks.lastTicket
		w.locks.waiting[ticket] = l
		w.sendLockMessageLocked(rank, lockClaim, ticket, 0)

		endSpan := l.call.TraceLocked(trace.Access, 0)
		err := w.team.Worker().WaitUntil(ctx, &l.waiters, func() bool { return l.answered }, l.awaited)
		if l.answered {
			endSpan(l.err)
			return l.call.Wrap(l.err)
		}
		endSpan(err)
		w.withdrawLocked(ticket, nil)
		return fmt.Errorf("%s: %w", l.awaited().What, err)
	})
}

// Unlock implements comm.Window.Unlock.
func (w *Window) Unlock(ctx context.Context, rank int) error {
	return w.withMember(ctx, verbUnlock, rank, func() error {
		call, ticket := w.team.Call(verbUnlock, rank, 0), w.locks.held[rank]
		if ticket == 0 {
			return call.Wrap(errNotHeld)
		}
		if err := w.awaitFlushesLocked(ctx, w.appendFlushLocked(nil, rank)); err != nil {
			return call.Wrap(err)
		}
		if w.locks.held[rank] != ticket { // another goroutine has released it during the flush
			return call.Wrap(cmp.Or(w.checkOpenLocked(), errNotHeld))
		}
		delete(w.locks.held, rank)
		endSpan := call.TraceLocked(trace.Access, 0)
		w.sendLockMessageLocked(rank, lockRelease, ticket, 0)
		endSpan(nil)
		return nil
	})
}

func (w *Window) sendLockMessageLocked(to int, m lockMessage, ticket uint64, member int) {
	h := core.Header{w.targets[to].id, uint64(m), ticket, uint64(member)}
	w.team.Worker().SendControl(w.team.JobRank(to), controlLock, h, nil, 0)
}

// answerLocked ends a call of Lock.
func (w *Window) answerLocked(ticket uint64, err error) {
	l := w.locks.waiting[ticket]
	delete(w.locks.waiting, ticket)
	l.answered, l.err = true, err
	w.team.Worker().Broadcast(&l.waiters)
}

// withdrawLocked gives up a claim. If it has been granted meanwhile, that releases the lock.
func (w *Window) withdrawLocked(ticket uint64, reason error) {
	w.sendLockMessageLocked(w.locks.waiting[ticket].call.Rank, lockRelease, ticket, 0)
	w.answerLocked(ticket, reason)
}

// giveUpLocksLocked is for a window that takes no more calls, so that nobody waits for this member.
func (w *Window) giveUpLocksLocked(reason error) {
	for ticket := range w.locks.waiting {
		w.withdrawLocked(ticket, reason)
	}
	for rank, ticket := range w.locks.held {
		delete(w.locks.held, rank)
		flushes := w.appendFlushLocked(nil, rank)
		if len(flushes) == 0 {
			w.sendLockMessageLocked(rank, lockRelease, ticket, 0)
			continue
		}
		w.team.Worker().AllOf(flushes).WhenFinished(func(op *core.Operation) {
			op.Free()
			w.sendLockMessageLocked(rank, lockRelease, ticket, 0)
		})
	}
}

// endLockWaitsLocked is for a team that is revoked. Every claimant will hear of that, so no lock is passed on.
func (w *Window) endLockWaitsLocked(reason error) {
	for ticket := range w.locks.waiting {
		w.answerLocked(ticket, reason)
	}
	clear(w.locks.held)
}

func (f *feature) receiveLock(from int, h core.Header, _ []byte) bool {
	w, m, ticket, member := f.windows[h[0]], lockMessage(h[1]), h[2], int(h[3])
	if w == nil { // a release or an answer may outlast the window
		return true
	}
	rank, isMember := w.team.RankOf(from)
	if !isMember || m > lockLost || !w.team.Has(member) {
		return false
	}
	switch l := w.locks.waiting[ticket]; {
	case m == lockClaim:
		w.locks.queue = append(w.locks.queue, claim{rank, ticket})
		w.tellClaimLocked(len(w.locks.queue) - 1)
	case m == lockRelease:
		w.removeClaimLocked(slices.Index(w.locks.queue, claim{rank, ticket}))
	case l == nil: // the claim has been withdrawn
	case m == lockBehind:
		l.behind = member
	case m == lockGranted:
		w.locks.held[rank] = ticket
		w.answerLocked(ticket, nil)
	default:
		w.answerLocked(ticket, &fabric.PeerError{Rank: w.team.JobRank(member), Err: errDiedWithLock})
	}
	return true
}

// tellClaimLocked tells the member of the claim at an index of the queue where that stands. Once
// the lock is lost, the claim must be the last, and is removed.
func (w *Window) tellClaimLocked(index int) {
	queue := w.locks.queue
	switch c := queue[index]; {
	case index == 0:
		w.sendLockMessageLocked(c.rank, lockGranted, c.ticket, 0)
	case w.locks.lost:
		w.locks.queue = queue[:index]
		w.sendLockMessageLocked(c.rank, lockLost, c.ticket, queue[0].rank)
	default:
		w.sendLockMessageLocked(c.rank, lockBehind, c.ticket, queue[index-1].rank)
	}
}

// removeClaimLocked takes a claim out of the queue, unless the index is negative.
func (w *Window) removeClaimLocked(index int) {
	if index < 0 {
		return
	}
	w.locks.queue = slices.Delete(w.locks.queue, index, index+1)
	if index < len(w.locks.queue) {
		w.tellClaimLocked(index)
	}
}

// failLocksLocked follows a member's failure. What a holder was changing may be half done, so its lock
// passes to nobody.
func (w *Window) failLocksLocked(failed int, err *fabric.PeerError) {
	for ticket, l := range w.locks.waiting {
		if l.call.Rank == failed {
			w.answerLocked(ticket, err)
		}
	}
	if len(w.locks.queue) > 0 && w.locks.queue[0].rank == failed {
		w.locks.lost = true
	}
	for index := len(w.locks.queue) - 1; index > 0; index-- {
		if w.locks.lost {
			w.tellClaimLocked(index)
		} else if w.locks.queue[index].rank == failed {
			w.removeClaimLocked(index)
		}
	}
}
