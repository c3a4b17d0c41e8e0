package comm

// Active messages, as their receiver sees them. Posts queue by sender. While any
// sender's oldest is ready, a goroutine runs them, taking senders in turn.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/host"
)

// A Handler receives what member src gave to [Team.Post]. The payload is valid
// until it returns. Its error is returned by this rank's next [Team.Quiesce].
//
// A team's handlers run one at a time on a rank, in order for each sender, on a
// goroutine of the library's, whatever the rank is doing. With the context that
// a handler is given, Post never waits, and collectives and [Job.Close] give
// [ErrInvalid].
type Handler func(ctx context.Context, src int, payload []byte) error

// postCounts is the job's share of the state.
type postCounts struct {
	posted, handled int64 // on every team that there has been
	running         int   // teams whose goroutine is running
	anyHandlers     bool
	ctx             context.Context // for handlers
}

type postState struct {
	handlers        map[int]Handler
	peers           map[int]*poster // by job rank
	ready           fifo.Queue[*poster]
	running         bool
	posted, handled int64
	err             error // a handler's, which no Quiesce has returned
	discarded       error // describes the first post that was dropped for want of a handler
}

// A poster is a member that posts have come from or gone to.
type poster struct {
	jobRank   int
	unhandled int // the cost of our posts to it

	queue    fifo.Queue[*post] // its posts to us
	listed   bool              // it is in postState.ready
	finished int               // the cost of those handled and not yet reported
	cut      bool              // one was lost in its death, so no later one may run
}

type post struct {
	id, size int
	payload  *bufpool.Buffer
	arriving bool  // the payload is on its way
	lost     bool  // and its sender died first
	refused  error // or there is no room for it
}

type handlerKey struct{}

var errInHandler = invalidf("this call cannot be made with a handler's context")

func (j *Job) inHandler(ctx context.Context) bool {
	return j.posts.anyHandlers && ctx.Value(handlerKey{}) == j
}

// mayBlock returns why a collective may not start with ctx.
func (j *Job) mayBlock(ctx context.Context) error {
	if ctx != nil && j.inHandler(ctx) {
		return errInHandler
	}
	return usable(ctx)
}

// Handle makes h the handler of the team's posts to this rank with this id,
// from 0 to [MaxTag], in place of any earlier one. A post that arrives before
// its Handle waits for it, and so do its sender's later ones. Once this rank has
// called [Team.Destroy] or [Job.Close], such a post is discarded instead.
func (t *Team) Handle(id int, h Handler) error {
	switch {
	case t.Job() == nil:
		return t.wrap("handle", errNilTeam)
	case uint(id) > MaxTag:
		return t.wrap("handle", invalidf("id %d is not between 0 and %d", id, MaxTag))
	case h == nil:
		return t.wrap("handle", invalidf("the handler for id %d is nil", id))
	}
	j := t.job
	j.driver.Lock()
	defer j.driver.Unlock()
	if err := t.closed(); err != nil {
		return t.wrap("handle", err)
	}
	if !j.posts.anyHandlers {
		j.posts.anyHandlers, j.posts.ctx = true, context.WithValue(j.lifetime, handlerKey{}, j)
	}
	t.postState().handlers[id] = h
	t.reconsiderPosts()
	return nil
}

// reconsiderPosts follows anything that may end a post's wait for its Handle.
func (t *Team) reconsiderPosts() {
	if t.posts != nil {
		for _, peer := range t.posts.peers {
			t.consider(peer)
		}
	}
}

func (t *Team) postState() *postState {
	if t.posts == nil {
		t.posts = &postState{handlers: make(map[int]Handler), peers: make(map[int]*poster)}
	}
	return t.posts
}

func (t *Team) poster(jobRank int) *poster {
	peer := t.postState().peers[jobRank]
	if peer == nil {
		peer = &poster{jobRank: jobRank}
		t.posts.peers[jobRank] = peer
	}
	return peer
}

func (t *Team) hasHandlers() bool { return t.posts != nil && len(t.posts.handlers) > 0 }
func (t *Team) postsIdle() bool   { return t.posts == nil || !t.posts.running }

// acceptPost queues a post that has arrived.
func (j *Job) acceptPost(from int, n notice, inline []byte) {
	t, p := j.teamOf(n), &post{id: int(n.a), size: int(n.b), arriving: n.b > maxInline}
	if !p.arriving {
		p.payload = bufpool.Copy(inline)
	} else {
		op := j.newOperation(call{})
		if t != nil {
			op.Buf = p.makeRoom()
		}
		op.Envelope = fabric.Envelope{Peer: from, Channel: channelPayload}
		op.then = func(op *operation) {
			p.arriving, p.lost = false, op.Err != nil && p.refused == nil
			op.free()
			if t != nil && t.state != teamGone {
				t.consider(t.poster(from))
			}
		}
		op.started(j.fabric.Recv(&op.Op), &j.service.ops)
	}
	if t == nil {
		j.posts.handled++
		return
	}
	peer := t.poster(from)
	peer.queue.Push(p)
	t.consider(peer)
}

// makeRoom returns the buffer for a payload that follows its notice, which is
// empty if this rank has no room for it.
func (p *post) makeRoom() []byte {
	p.refused = host.Allocate(p.size, func() { p.payload = bufpool.Get(p.size) })
	if p.refused != nil {
		p.payload = bufpool.Get(0)
	}
	return p.payload.Bytes
}

// consider gives a sender a turn if its oldest post can run.
func (t *Team) consider(peer *poster) {
	s := t.posts
	if peer.listed || peer.queue.Len() == 0 || t.job.state == jobClosed {
		return
	}
	if peer.queue.Front().arriving || t.stuck(peer) != nil {
		return
	}
	peer.listed = true
	s.ready.Push(peer)
	if !s.running {
		s.running = true
		t.job.posts.running++
		t.job.spawn(t.runHandlers)
	}
}

func (t *Team) runHandlers() {
	j, s := t.job, t.posts
	j.driver.Lock()
	defer func() {
		s.running = false
		j.posts.running--
		j.driver.Broadcast(&j.driver.Activity)
		j.driver.FlushAndArm()
		j.driver.Unlock()
	}()
	for s.ready.Len() > 0 && t.state != teamGone && j.state != jobClosed {
		peer := s.ready.Pop()
		p := peer.queue.Pop()
		t.handle(peer, p)
		peer.listed = false
		t.consider(peer)
	}
}

// handle runs one post's handler, without the lock.
func (t *Team) handle(peer *poster, p *post) {
	j, s := t.job, t.posts
	src, _ := t.members.RankOf(peer.jobRank)
	h, ctx := s.handlers[p.id], j.posts.ctx
	if h == nil && s.discarded == nil {
		s.discarded = t.errUnhandled(src, p)
	}
	peer.cut = peer.cut || p.lost
	runs, err := h != nil && !peer.cut && p.refused == nil, p.refused
	j.driver.Unlock()
	defer func() { // also after a panic, which Local survives
		j.driver.Lock()
		if err != nil && s.err == nil {
			s.err = fmt.Errorf("handler %d, for a post from rank %d: %w", p.id, src, err)
		}
		s.handled++
		j.posts.handled++
		if peer.finished += postCost(p.size); peer.finished >= postWindow/4 && j.state < jobLeaving {
			j.notify(peer.jobRank, noticeHandled, t.about(src, uint64(peer.finished), 0), nil, 0)
			peer.finished = 0
		}
		p.payload.Free()
	}()
	if runs {
		err = h(ctx, src, p.payload.Bytes)
	}
}

// stuck returns the oldest post of a sender if that waits for its Handle. None
// does on a rank that is leaving the team: its sender might be held back for ever.
func (t *Team) stuck(peer *poster) *post {
	leaving := t.destroying || t.job.state >= jobClosing
	if !leaving && peer.queue.Len() > 0 && t.posts.handlers[peer.queue.Front().id] == nil {
		return peer.queue.Front()
	}
	return nil
}

func (t *Team) postTally() (sum tally) {
	if s := t.posts; s != nil {
		sum.posted, sum.handled = s.posted, s.handled
		for _, peer := range s.peers {
			if t.stuck(peer) != nil {
				sum.stuck += int64(peer.queue.Len())
			}
		}
	}
	return sum
}

// unhandledPost describes the lowest rank's post that has no handler, if any.
func (t *Team) unhandledPost() (err error) {
	if t.posts == nil {
		return nil
	}
	lowest := t.Size()
	for _, peer := range t.posts.peers {
		src, _ := t.members.RankOf(peer.jobRank)
		if p := t.stuck(peer); p != nil && src < lowest {
			lowest, err = src, t.errUnhandled(src, p)
		}
	}
	return err
}

func (t *Team) errUnhandled(src int, p *post) error {
	return invalidf("rank %d has posted to id %d, which has no handler on rank %d", src, p.id, t.rank)
}

// dropPosts forgets the posts of a team that has gone.
func (t *Team) dropPosts() {
	if t.posts != nil {
		for _, peer := range t.posts.peers {
			t.job.posts.handled += int64(peer.queue.Len())
			peer.queue = fifo.Queue[*post]{}
		}
	}
}

// warnOfStuckPosts says at Close what no Quiesce has.
func (j *Job) warnOfStuckPosts() {
	for t := range j.contexts.live() {
		if t.posts != nil && t.posts.discarded != nil {
			j.logger.Warn("Close discarded posts that were never handled", "team", t, "first", t.posts.discarded)
		}
		if t.posts != nil && t.posts.err != nil {
			j.logger.Warn("a handler failed, and no Quiesce reported it", "team", t, "error", t.posts.err)
		}
	}
}
