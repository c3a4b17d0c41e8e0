package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/am"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// A Handler receives what member src gave to [Team.Post]. The payload is valid
// until it returns. Its error is returned by this rank's next [Team.Quiesce].
//
// A team's handlers run one at a time on a rank, in order for each sender, on a
// goroutine of the library's, whatever the rank is doing. With the context that
// a handler is given, Post never waits, and collectives and [Job.Close] give
// [ErrInvalid].
type Handler func(ctx context.Context, src int, payload []byte) error

// Handle makes h the handler of the team's posts to this rank with this id,
// from 0 to [MaxTag], in place of any earlier one. A post that arrives before
// its Handle waits for it, and so do its sender's later ones. Once this rank has
// called [Team.Destroy] or [Job.Close], such a post is discarded instead.
func (t *Team) Handle(id int, h Handler) error {
	var err error
	switch {
	case t.Job() == nil:
		err = errs.ErrNilTeam
	case uint(id) > MaxTag:
		err = errs.Invalidf("id %d is not between 0 and %d", id, MaxTag)
	case h == nil:
		err = errs.Invalidf("the handler for id %d is nil", id)
	default:
		err = am.Handle(t.core(), id, h)
	}
	return t.core().Wrap("handle", err)
}

// Post sends a copy of payload, which may have any size, to the [Handler] with
// this id on member dst, which may be the caller. Ids run from 0 to [MaxTag].
//
// It waits while 1 MiB of its earlier posts to dst are unhandled, except with a
// handler's context, so that handlers can always reply.
func (t *Team) Post(ctx context.Context, dst, id int, payload []byte) error {
	return am.Post(ctx, t.core(), dst, id, payload)
}

// Quiesce returns once every [Team.Post] on the team has been handled, those
// made by handlers too. It is collective. The handlers that it waits for happen
// before it returns, though a faster rank's later posts may be running by then.
//
// It returns the first error that a handler on this rank has given since the
// last Quiesce, or [ErrInvalid] if a message here still waits for its
// [Team.Handle]. Neither breaks the team, and that message goes on waiting.
func (t *Team) Quiesce(ctx context.Context) error { return am.Quiesce(ctx, t.core()) }
