package am

// Active messages, as their sender sees them.

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/report/trace"
)

// credit is how many bytes of a rank's posts to one member may be unhandled.
const credit = 1 << 20

// cost is the credit that a post of this size takes.
func cost(size int) int { return size + 128 }

var verbPost = &core.Verb{Name: "post", Preposition: "to", TagName: "handler", Needs: core.NeedsHandlers}

// Post implements comm.Team.Post.
func Post(ctx context.Context, t *core.Team, dst, id int, payload []byte) error {
	call := t.Call(verbPost, dst, id)
	if err := cmp.Or(call.Check(), errs.CheckContext(ctx)); err != nil {
		return call.Wrap(err)
	}
	w := t.Worker()
	w.Lock()
	defer w.Unlock()
	if err := t.CheckOpenLocked(); err != nil || dst == core.ProcNull {
		return call.Wrap(err)
	}
	return call.Wrap(stateLocked(t).post(ctx, call, payload))
}

func (s *teamState) post(ctx context.Context, call core.Call, payload []byte) error {
	t, w, dst := s.team, s.team.Worker(), call.Rank
	p := s.peer(t.JobRank(dst))
	refusal := func() error { return errors.Join(t.CheckOpenLocked(), t.CheckAliveLocked(dst)) }
	if p.spent >= credit && !t.Job().InHandlerLocked(ctx) {
		defer p.wakeNextPoster(w)
		err := w.WaitUntil(ctx, &p.posters, func() bool { return p.spent < credit || refusal() != nil }, call.Awaited)
		if err != nil {
			return err
		}
	}
	if err := refusal(); err != nil {
		return err
	}
	p.spent += cost(len(payload))
	s.posted++
	p.counts.posted++
	if t.Job().TracedLocked() {
		defer call.TraceLocked(trace.Post, len(payload))(nil)
	}

	id, size := uint64(call.Tag), uint64(len(payload))
	if size <= core.MaxInline {
		t.SendControlLocked(dst, controlPost, id, size, payload, fabric.More)
		return nil
	}
	t.SendControlLocked(dst, controlPost, id, size, nil, 0)
	w.SendAndFree(core.ControlEnvelope(p.jobRank, core.ChannelPayload), bufpool.Copy(payload), 0)
	return nil
}

func (f *feature) receiveCredit(from int, h core.Header, _ []byte) bool {
	returned, _ := h.Arguments()
	if returned > math.MaxInt/2 {
		return false
	}
	f.job.WithTeamLocked(h, func(t *core.Team) {
		p := stateLocked(t).peer(from)
		p.spent -= int(returned)
		p.wakeNextPoster(t.Worker())
	})
	return true
}

// wakeNextPoster wakes one post if there is credit for it. That one wakes the next as it
// returns, so no more are woken than can go.
func (p *peer) wakeNextPoster(w *core.Worker) {
	if p.spent < credit {
		w.Signal(&p.posters)
	}
}
