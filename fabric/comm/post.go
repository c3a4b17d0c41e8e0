package comm

// Active messages, as their sender sees them.
//
//	post  →            with its payload, or followed by it
//	      ←  handled   each time a quarter of the window has been
//
// A sender waits while a window's worth of its posts to one member are not
// known to be handled.

import (
	"cmp"
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bufpool"
)

const postWindow = 1 << 20

// postCost is what a post takes of the window.
func postCost(size int) int { return size + 128 }

// Post sends a copy of payload, which may have any size, to the [Handler] with
// this id on member dst, which may be the caller. Ids run from 0 to [MaxTag].
//
// It waits while 1 MiB of its earlier posts to dst are unhandled, except with a
// handler's context, so that handlers can always reply.
func (t *Team) Post(ctx context.Context, dst, id int, payload []byte) error {
	c := call{verbPost, t, dst, id}
	err := c.checkEnvelope()
	if err == nil {
		err = usable(ctx)
	}
	if err != nil {
		return c.wrap(err)
	}
	t.job.driver.Lock()
	defer t.job.driver.Unlock()
	return c.wrap(t.post(ctx, dst, id, payload))
}

func (t *Team) post(ctx context.Context, dst, id int, payload []byte) error {
	if err := t.closed(); err != nil || dst == ProcNull {
		return err
	}
	j, to := t.job, t.members.JobRank(dst)
	peer := t.poster(to)
	if peer.unhandled >= postWindow && !j.inHandler(ctx) {
		err := j.wait(ctx, &j.driver.Activity, func() bool {
			return peer.unhandled < postWindow || t.closed() != nil || t.deathOf(dst) != nil
		}, call{verbPost, t, dst, id}.awaited)
		if err != nil {
			return err
		}
	}
	if err := errors.Join(t.closed(), t.deathOf(dst)); err != nil {
		return err
	}
	peer.unhandled += postCost(len(payload))
	t.posts.posted++
	j.posts.posted++

	n := t.about(dst, uint64(id), uint64(len(payload)))
	if len(payload) <= maxInline {
		j.notify(to, noticePost, n, payload, fabric.More)
		return nil
	}
	j.notify(to, noticePost, n, nil, 0)
	j.sendOwned(fabric.Envelope{Peer: to, Channel: channelPayload}, bufpool.Copy(payload), 0)
	return nil
}

// renewPosts takes a member's word that it has handled some of our posts.
func (t *Team) renewPosts(from, cost int) { t.poster(from).unhandled -= cost }

// Quiesce returns once every [Team.Post] on the team has been handled, those
// made by handlers too. It is collective. The handlers that it waits for happen
// before it returns, though a faster rank's later posts may be running by then.
//
// It returns the first error that a handler on this rank has given since the
// last Quiesce, or [ErrInvalid] if a message here still waits for its
// [Team.Handle]. Neither breaks the team, and that message goes on waiting.
func (t *Team) Quiesce(ctx context.Context) error {
	p := newPlan(kindQuiesce)
	var failed, unhandled error
	err := t.collective(ctx, &p, func(x *exchange) {
		// Errors are taken as of the last wave. Later ones come of a faster
		// rank's posts, and are the next Quiesce's.
		x.windDown(t.postsIdle, func() {}, func() tally {
			if s := t.posts; s != nil {
				failed, unhandled, s.err = cmp.Or(failed, s.err), t.unhandledPost(), nil
			}
			return t.postTally()
		})
	})
	if err != nil {
		unhandled = nil // its Handle may yet have come
	}
	return errors.Join(err, t.wrap(p.kind.String(), errors.Join(failed, unhandled)))
}
