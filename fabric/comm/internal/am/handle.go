package am

// Active messages, as their receiver sees them.

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// A post is one that has arrived and has not been handled.
type post struct {
	id, size int
	payload  *bufpool.Buffer
	arriving bool  // its payload is still on the way
	lost     bool  // its sender failed before the payload came
	refused  error // this rank has no room for the payload
}

// Handle implements comm.Team.Handle, whose arguments have been checked.
func Handle(t *core.Team, id int, h Handler) error {
	t.Worker().Lock()
	defer t.Worker().Unlock()
	if err := t.CheckOpenLocked(); err != nil {
		return err
	}
	s := stateLocked(t)
	s.feature.hasHandlers = true
	s.handlers[id] = h
	s.scheduleAll()
	return nil
}

// receivePost queues a post. Its team may still be forming, or may have been removed.
func (f *feature) receivePost(from int, h core.Header, inline []byte) bool {
	id, size := h.Arguments()
	follows := size > core.MaxInline && size <= math.MaxInt/2 && len(inline) == 0
	if id > core.MaxTag || !follows && size != uint64(len(inline)) {
		return false
	}
	t, m := f.job.TeamOfLocked(h), &post{id: int(id), size: int(size), arriving: follows}
	if follows {
		f.receivePayload(from, t, m)
	} else {
		m.payload = bufpool.Copy(inline)
	}
	if t == nil {
		f.countsOf(from).handled++
		return true
	}
	s := stateLocked(t)
	p := s.peer(from)
	p.queue.Push(m)
	s.schedule(p)
	return true
}

// receivePayload receives what follows a post. It discards it if there is no team or no room.
func (f *feature) receivePayload(from int, t *core.Team, m *post) {
	w := f.job.Worker()
	op := w.NewOperation(core.Call{})
	if t != nil {
		m.refused = host.Allocate(m.size, func() { m.payload = bufpool.Get(m.size) })
	}
	if m.payload != nil {
		op.Buf = m.payload.Bytes
	}
	op.Envelope = core.ControlEnvelope(from, core.ChannelPayload)
	op.Then = func(op *core.Operation) {
		m.arriving = false
		m.lost = op.Err != nil && m.refused == nil
		op.Free()
		if t != nil && !t.RemovedLocked() {
			s := stateLocked(t)
			s.schedule(s.peer(from))
		}
	}
	op.Recv(&w.Background)
}

// blocked returns a sender's oldest post if that waits for its handler to be registered.
// None does on a rank that has called Destroy or Close, since its sender might then wait
// for credit for ever. Nor does any on a revoked team, whose posts are all dropped.
func (s *teamState) blocked(p *peer) *post {
	leaving := s.team.DestroyingLocked() || s.feature.job.StateLocked() >= core.JobClosing || s.team.CheckRevokedLocked() != nil
	if !leaving && p.queue.Len() > 0 && s.handlers[p.queue.Front().id] == nil {
		return p.queue.Front()
	}
	return nil
}

// scheduleAll follows anything that may unblock a post.
func (s *teamState) scheduleAll() {
	for _, p := range s.peers {
		s.schedule(p)
	}
}

// schedule gives a sender a turn if its oldest post can run.
func (s *teamState) schedule(p *peer) {
	if p.queued || p.queue.Len() == 0 || s.team.Worker().Stopped() {
		return
	}
	if p.queue.Front().arriving || s.blocked(p) != nil {
		return
	}
	p.queued = true
	s.ready.Push(p)
	if !s.running {
		s.running = true
		s.feature.running++
		s.feature.job.GoLocked(s.runHandlers)
	}
}

// runHandlers is the handlers' goroutine. It takes the lock itself.
func (s *teamState) runHandlers() {
	w := s.team.Worker()
	w.Lock()
	defer func() {
		s.running = false
		s.feature.running--
		w.Broadcast(&w.Activity)
		w.FlushAndArm()
		w.Unlock()
	}()
	for s.ready.Len() > 0 && !s.team.RemovedLocked() && !w.Stopped() {
		p := s.ready.Pop()
		s.handle(p, p.queue.Pop())
		p.queued = false
		s.schedule(p)
	}
}

var verbHandler = &core.Verb{Name: "handler"}

// handle runs one post's handler, with the lock released.
func (s *teamState) handle(p *peer, m *post) {
	t, f := s.team, s.feature
	src, _ := t.RankOf(p.jobRank)
	h, ctx := s.handlers[m.id], f.job.HandlerContextLocked()
	isRevoked := t.CheckRevokedLocked() != nil
	if h == nil && !isRevoked && s.discarded == nil {
		s.discarded = s.errNoHandler(src, m)
	}
	p.cutOff = p.cutOff || m.lost
	runs := h != nil && !isRevoked && !p.cutOff && m.refused == nil
	err := m.refused
	endSpan := t.Call(verbHandler, src, m.id).TraceLocked(trace.Handler, m.size)

	t.Worker().Unlock()
	defer func() { // also after a panic, which Local survives
		t.Worker().Lock()
		endSpan(err)
		// Once the worker has stopped, an error may be only that of the handler's context. And the
		// program knows of a revocation.
		if err != nil && s.err == nil && !t.Worker().Stopped() && !errors.Is(err, t.CheckRevokedLocked()) {
			s.err = fmt.Errorf("handler %d, for a post from rank %d: %w", m.id, src, err)
		}
		s.handled++
		p.counts.handled++
		p.toReturn += cost(m.size)
		if p.toReturn >= credit/4 && f.job.StateLocked() < core.JobAllShut {
			t.SendControlLocked(src, controlCredit, uint64(p.toReturn), 0, nil, 0)
			p.toReturn = 0
		}
		m.payload.Free()
	}()
	if runs {
		err = h(ctx, src, m.payload.Bytes)
	}
}

func (s *teamState) errNoHandler(src int, m *post) error {
	return errs.Invalidf("rank %d has posted to id %d, which has no handler on rank %d", src, m.id, s.team.Rank())
}
