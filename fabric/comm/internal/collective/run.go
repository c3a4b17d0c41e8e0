package collective

// How a collective runs. It takes the team's next sequence number when it is called, and
// runs when all before it have finished: on the caller's goroutine if it blocks, and
// otherwise as nonblocking.go says.

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/fastpath"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/report/waits"
)

// A Plan is the arguments of a collective.
type Plan struct {
	Signature
	Dst, Src []byte
	ElemSize int
	Op       Combiner
	Err      error // why the arguments are refused, which breaks the team
}

// Run runs a blocking collective: body if it is not nil, and otherwise its kind's
// algorithm. Body runs with the lock held, and fails the collective by [Exchange.Abort].
func Run(ctx context.Context, t *core.Team, p *Plan, body func(*Exchange)) error {
	if t.Job() == nil {
		return t.Wrap(p.Kind.String(), errs.ErrNilTeam)
	}
	t.Worker().Lock()
	s := stateKey.Get(t)
	x := s.exchange
	if body != nil || !fastpath.On || x == nil {
		return runAndUnlock(ctx, t, p, body)
	}

	// This is admit and execute without their rare cases, which would be a fifth of a short collective.
	// A prefetch changes nothing and never faults, so it comes first, even before the plan is known to be sound.
	onlyProduces := x.onlyProduces(p)
	if onlyProduces {
		x.Member.Rings.PrefetchSlot(p.Length)
	} else {
		x.prefetch(p)
	}
	if !s.isRoutine(p) || ctx == nil || ctx.Err() != nil || t.Job().InHandlerLocked(ctx) {
		return runAndUnlock(ctx, t, p, nil)
	}
	if p.Op != nil && !onlyProduces {
		x.reduceWith(p.Op, p.ElemSize, s.freedom())
		if x.votesOnOrder(p) {
			return runAndUnlock(ctx, t, p, nil)
		}
	}
	x.begin(ctx, s.called, p)
	x.tag = s.tagOf(p, s.called)
	s.called++
	switch {
	case onlyProduces && p.Root == x.Member.Rank:
		x.Produce(algorithm.Everyone, p.Dst)
	case onlyProduces:
		x.Produce(p.Root, p.Src)
	case p.Op != nil:
		x.runReduction(p)
	default:
		for yields := 0; s.worker.SharesCore() && yields < maxYieldsToRoot && x.mayYieldToRoot(p); yields++ {
			x.Member.Rings.SetResumed(false)
			host.Yield()
			x.Member.Rings.SetResumed(true)
		}
		x.runAlgorithm(p)
	}
	if x.err != nil || !s.endsQuietly() {
		return x.finishAndUnlock()
	}
	s.turn++
	x.ctx, x.combiner = nil, nil
	s.worker.PollIfDue()
	s.worker.Unlock()
	return nil
}

// runReduction is runAlgorithm for a plan whose Op may panic.
func (x *Exchange) runReduction(p *Plan) {
	defer func() {
		if x.unlocked {
			x.state.endCollective()
			x.state.worker.Unlock()
		}
	}()
	x.runAlgorithm(p)
}

// endsQuietly reports whether passTurn and endCollective would find nobody to wake, and nothing to start or free.
func (s *teamState) endsQuietly() bool {
	return s.called == s.turn+1 && s.turnPassed.Empty() && s.brokenFrom == unbroken && s.exchange.borrowed == nil &&
		!s.team.RemovedLocked() && !s.worker.Stopped()
}

func (x *Exchange) finishAndUnlock() error {
	s := x.state
	defer s.worker.Unlock()
	defer s.endCollective()
	if x.err != nil {
		return x.finishFailed()
	}
	s.passTurn()
	return nil
}

func runAndUnlock(ctx context.Context, t *core.Team, p *Plan, body func(*Exchange)) error {
	defer t.Worker().Unlock()
	return RunLocked(ctx, t, p, body)
}

// isRoutine reports whether a collective has nothing to wait for, set up, check or report. The team has its exchange.
func (s *teamState) isRoutine(p *Plan) bool {
	t := s.team
	return s.called == s.turn && s.exchange.placed && !s.checked && !s.countsTowardsSegment(p) &&
		p.Err == nil && s.brokenFrom == unbroken && s.missing == nil &&
		t.CheckOpenLocked() == nil && !t.DestroyingLocked() && !t.Job().TracedLocked()
}

// RunLocked is [Run] for a caller that holds the lock.
func RunLocked(ctx context.Context, t *core.Team, p *Plan, body func(*Exchange)) error {
	s := stateKey.Get(t)
	seq, err := s.admit(ctx, p)
	if err != nil {
		return t.Wrap(p.Kind.String(), err)
	}
	return s.executeTraced(ctx, seq, p, body)
}

var errOpPanicked = errors.New("the Op panicked")

// admit gives a collective its sequence number. If it refuses one for its arguments or
// its context, it breaks the team.
func (s *teamState) admit(ctx context.Context, p *Plan) (seq uint64, err error) {
	if err := s.team.CheckOpenLocked(); err != nil {
		return 0, err
	}
	if s.team.DestroyingLocked() { // Destroy is the last collective
		return 0, errs.ErrTeamClosed
	}
	seq = s.called
	s.called++
	if s.missing != nil && seq >= s.missing.from {
		s.actOnMissing()
	}
	err = p.Err
	if err == nil {
		err = s.team.Job().CheckMayBlockLocked(ctx)
	}
	switch {
	case err != nil:
		s.fail(seq, p.Kind, err)
	case seq >= s.brokenFrom:
		err = s.whyBroken
	}
	return seq, err
}

// executeTraced is execute, as a span of any timeline.
func (s *teamState) executeTraced(ctx context.Context, seq uint64, p *Plan, body func(*Exchange)) (err error) {
	if s.team.Job().TracedLocked() {
		endSpan := s.team.TraceLocked(p.Kind.String(), p.Length)
		defer func() { endSpan(err) }()
	}
	return s.execute(ctx, seq, p, body)
}

// execute runs an admitted collective in its turn.
func (s *teamState) execute(ctx context.Context, seq uint64, p *Plan, body func(*Exchange)) error {
	t := s.team
	if s.turn != seq {
		if err := s.awaitTurn(ctx, seq, p.Signature); err != nil {
			s.fail(seq, p.Kind, err)
			return t.Wrap(p.Kind.String(), err)
		}
	}
	if seq >= s.brokenFrom {
		return t.Wrap(p.Kind.String(), s.whyBroken)
	}
	if s.exchange == nil {
		s.exchange = s.newExchange(core.ChannelCollective)
	}
	x := s.exchange
	x.prefetch(p)
	x.begin(ctx, seq, p)
	defer s.endCollective()

	if !s.checked || x.compareSignatures(p.Op) {
		kind := &definitions[p.Kind]
		x.tag = s.tagOf(p, seq)
		if !x.placed {
			x.place()
		}
		if s.countsTowardsSegment(p) {
			x.considerSegment(p.Length)
		}
		if kind.reducesOnTree {
			x.chooseOrder(p)
		} else {
			x.reduceWith(p.Op, p.ElemSize, algorithm.FixedOrder)
		}
		switch {
		case x.err != nil && body == nil:
		case body != nil:
			body(x)
		case s.checked && p.Kind == Barrier: // comparing the signatures was already a barrier
		default:
			x.runAlgorithm(p)
		}
	}
	if x.err != nil {
		return x.finishFailed()
	}
	s.passTurn()
	return nil
}

func (x *Exchange) runAlgorithm(p *Plan) {
	definitions[p.Kind].run(&x.Member, p.Dst, p.Src, p.Root, p.Length)
}

// prefetch starts to take the cache lines that the collective will write first, which hides most of
// that time behind the work before the write.
func (x *Exchange) prefetch(p *Plan) {
	s, kind, produced := x.state, &definitions[p.Kind], max(p.Length, len(p.Src))
	switch {
	case kind.flow != allWays && x.Member.FitsRingSlot(produced):
		if (p.Root == x.Member.Rank) == (kind.flow != toRoot) {
			x.Member.Rings.PrefetchSlot(produced)
		}
	case x.segment == nil || !kind.usesSegment(p.Length):
		s.worker.PrefetchForSend()
	default:
		x.segment.PrefetchSlot(len(p.Src))
	}
}

// begin gives the exchange to a collective whose turn it is.
func (x *Exchange) begin(ctx context.Context, seq uint64, p *Plan) {
	x.ctx, x.signature, x.seq = ctx, p.Signature, seq
}

// endCollective is deferred by a goroutine that runs a collective.
func (s *teamState) endCollective() {
	if x := s.exchange; x.unlocked { // the Op has panicked. The panic goes on, but nobody is left waiting.
		s.worker.Lock()
		x.unlocked = false
		s.fail(x.seq, x.signature.Kind, errOpPanicked)
	}
	s.releaseExchange()
	if s.started.Len() > 0 {
		s.runStarted()
	}
}

// releaseExchange follows every collective that has used the team's Exchange.
func (s *teamState) releaseExchange() {
	s.exchange.release()
	if s.team.RemovedLocked() || s.worker.Stopped() {
		s.unmapSegment()
	}
}

// passTurn follows a collective that has succeeded.
func (s *teamState) passTurn() {
	s.turn++
	s.worker.Broadcast(&s.turnPassed)
	if len(s.queued) > 0 && s.queued[s.turn] != nil {
		s.worker.Broadcast(s.queued[s.turn])
	}
	if s.turn >= s.brokenFrom {
		s.discardMessages()
	}
}

// awaitTurn waits for a collective's turn, or a break. All but the next wait in
// queues of their own, so a turn costs the same however many are outstanding.
func (s *teamState) awaitTurn(ctx context.Context, seq uint64, signature Signature) error {
	q := &s.turnPassed
	if seq > s.turn+1 {
		if s.queued == nil {
			s.queued = make(map[uint64]*progress.Queue)
		}
		q = new(progress.Queue)
		s.queued[seq] = q
		defer delete(s.queued, seq)
	}
	due := func() bool { return s.turn == seq || seq >= s.brokenFrom }
	return s.worker.WaitUntil(ctx, q, due, func() waits.Wait { return s.awaited(signature, seq) })
}

// finishFailed breaks the team for a collective that has failed, and returns its error
// once its buffers are free. If the context ends first, the error says that it is in flight.
func (x *Exchange) finishFailed() error {
	s, kind := x.state, x.signature.Kind
	s.fail(x.seq, kind, x.err)
	err := s.team.Wrap(kind.String(), x.err)
	// The sends finish when the members hear of the break, and discard them.
	interrupted := s.worker.Wait(x.ctx, &x.waiters, x.active.Empty, x.awaited)
	if x.active.Empty() {
		return err
	}
	if !errors.Is(err, interrupted) {
		err = fmt.Errorf("%w; then %w", err, interrupted)
	}
	x.inFlight = s.worker.NewOperation(core.Call{})
	x.inFlight.Describe = x.awaited
	x.inFlight.Err = s.team.Wrap(kind.String(), s.whyBroken)
	return x.inFlight.InFlight(err)
}

// awaited describes a wait for the team's collective number seq.
func (s *teamState) awaited(signature Signature, seq uint64) waits.Wait {
	name := s.team.String()
	return waits.Wait{What: fmt.Sprintf("%v on %s", signature, name), Collective: waits.Collective{Team: name, N: seq + 1}}
}
