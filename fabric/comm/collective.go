package comm

// How a collective runs. Each takes the team's next sequence number when it is
// called, and runs when all before it have finished: on the caller's goroutine
// if it blocks, and otherwise on one of its own.

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/weft-hpc/weft/fabric/comm/internal/progress"
	"github.com/weft-hpc/weft/internal/report/waits"
)

type collectiveState struct {
	next, turn uint64                     // the sequence number to give out, and the one to run
	queued     map[uint64]*progress.Queue // where those that are not next wait
	turned     progress.Queue             // woken by every turn, and by a break
	exchange   *exchange                  // made by the first collective
	teardown   *exchange                  // set while Destroy or Close runs
	agreement  agreement                  // for the check

	brokenFrom uint64 // the first collective that cannot finish
	whyBroken  error
	sink       *standingReceive // discards those collectives' messages
	desertion  *desertion       // nil until some member closes the job

	limit        int // on scratch; the same on every member
	keepsScratch bool
	scratch      []byte
	board        boardState

	// Reused by the v forms.
	offsets    []int
	dsts, srcs [][]byte
}

const unbroken = math.MaxUint64

// init takes the team's cap on scratch, where 0 means to keep none.
func (c *collectiveState) init(t *Team, scratch int) {
	c.brokenFrom, c.keepsScratch, c.limit = unbroken, scratch > 0, max(scratch, minScratch)
	if scratch == 0 {
		c.limit = RecommendedScratch(t.Size())
	}
}

// A plan is the arguments of a collective.
type plan struct {
	signature
	dst, src []byte
	elem     int
	op       combiner
	err      error // why it is refused
}

// admit gives a collective its sequence number. If it refuses one, it breaks
// the team.
func (t *Team) admit(ctx context.Context, p *plan) (seq uint64, err error) {
	if err := t.closed(); err != nil {
		return 0, t.wrap(p.kind.String(), err)
	}
	if t.destroying { // which is the last collective, though handlers may still make other calls
		return 0, t.wrap(p.kind.String(), errTeamClosed)
	}
	c := &t.collectives
	seq = c.next
	if c.next++; c.desertion != nil && seq >= c.desertion.from {
		t.heedDesertion()
	}
	if err = p.err; err == nil {
		err = t.job.mayBlock(ctx)
	}
	switch {
	case err != nil:
		t.breakBy(seq, p.kind, err)
	case seq >= c.brokenFrom:
		err = c.whyBroken
	}
	return seq, t.wrap(p.kind.String(), err)
}

// collective runs a blocking collective: body if it is not nil, and otherwise
// the plan's own algorithm.
func (t *Team) collective(ctx context.Context, p *plan, body func(*exchange)) error {
	if t.Job() == nil {
		return t.wrap(p.kind.String(), errNilTeam)
	}
	d := t.job.driver
	d.Lock()
	defer d.Unlock()
	seq, err := t.admit(ctx, p)
	if err != nil {
		return err
	}
	return t.execute(ctx, seq, p, body)
}

// background starts a non-blocking collective.
func (t *Team) background(p plan) *Request {
	if t.Job() == nil {
		return failedRequest(t.wrap(p.kind.String(), errNilTeam))
	}
	j := t.job
	j.driver.Lock()
	defer j.driver.Unlock()
	seq, err := t.admit(j.lifetime, &p)
	if err != nil {
		return failedRequest(err)
	}
	op := j.newOperation(call{})
	op.about = func() waits.Wait { return t.awaited(p.signature, seq) }
	j.spawn(func() {
		j.driver.Lock()
		defer j.driver.Unlock()
		defer op.finish()
		op.Err = t.wrap(p.kind.String(), errOpPanicked)
		op.Err = t.execute(context.Background(), seq, &p, nil) // Close aborts it
	})
	return op.newRequest()
}

var errOpPanicked = errors.New("the Op panicked")

// execute runs an admitted collective in its turn.
func (t *Team) execute(ctx context.Context, seq uint64, p *plan, body func(*exchange)) (err error) {
	c, d := &t.collectives, t.job.driver
	if t.job.trace != nil {
		end := t.traceCollective(p.kind.String(), p.length)
		defer func() { end(err) }()
	}
	if c.turn != seq {
		if err := t.awaitTurn(ctx, seq, p.signature); err != nil {
			t.breakBy(seq, p.kind, err)
			return t.wrap(p.kind.String(), err)
		}
	}
	if seq >= c.brokenFrom {
		return t.wrap(p.kind.String(), c.whyBroken)
	}
	if c.exchange == nil {
		c.exchange = newExchange(t, channelCollective)
	}
	x := c.exchange
	if b := x.member.Segment; b != nil {
		b.PrefetchSlot()
	}
	x.ctx, x.signature, x.seq, c.board.busy = ctx, p.signature, seq, true
	defer func() {
		if x.unlocked { // the panic goes on, but nobody is left waiting
			d.Lock()
			x.unlocked = false
			t.breakBy(seq, p.kind, errOpPanicked)
		}
		x.release()
		if c.board.busy = false; t.state == teamGone || t.job.state == jobClosed {
			t.dropBoard()
		}
	}()

	if !t.job.settings.Check || x.check(seq, &p.signature) {
		x.tag = p.tag(seq)
		x.reduceWith(p.op, p.elem)
		if c.board.uses < boardAfter && (p.kind == kindBarrier || p.kind == kindAllreduce || p.kind == kindFence) {
			x.considerBoard()
		}
		if body != nil {
			body(x)
		} else {
			p.run(x)
		}
	}
	if x.err != nil {
		return t.abandon(x, seq, p.kind)
	}
	c.turn++
	d.Broadcast(&c.turned)
	if len(c.queued) > 0 && c.queued[c.turn] != nil {
		d.Broadcast(c.queued[c.turn])
	}
	if c.turn >= c.brokenFrom {
		t.discardCollectives()
	}
	return nil
}

// awaitTurn waits for a collective's turn, or a break. All but the next wait in
// queues of their own, so a turn costs the same however many are outstanding.
func (t *Team) awaitTurn(ctx context.Context, seq uint64, s signature) error {
	c, q := &t.collectives, &t.collectives.turned
	if seq > c.turn+1 {
		if c.queued == nil {
			c.queued = make(map[uint64]*progress.Queue)
		}
		q = new(progress.Queue)
		c.queued[seq] = q
		defer delete(c.queued, seq)
	}
	return t.job.wait(ctx, q, func() bool { return c.turn == seq || seq >= c.brokenFrom }, func() waits.Wait { return t.awaited(s, seq) })
}

// abandon ends a collective that has failed, once its buffers are free.
func (t *Team) abandon(x *exchange, seq uint64, k kind) error {
	j := t.job
	t.breakBy(seq, k, x.err)
	err := t.wrap(k.String(), x.err)
	// The members discard what we had sent them when they hear of the break.
	interrupted := j.driver.Wait(x.ctx, &x.waiters, func() bool { return x.active.first == nil }, x.awaited)
	if x.active.first == nil {
		return err
	}
	if !errors.Is(err, interrupted) {
		err = fmt.Errorf("%w; then %w", err, interrupted)
	}
	x.orphan = j.newOperation(call{})
	x.orphan.about = x.awaited
	x.orphan.Err = t.wrap(k.String(), t.collectives.whyBroken)
	return x.orphan.inFlight(err)
}
