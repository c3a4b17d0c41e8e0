package am

import (
	"cmp"
	"context"
	"errors"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// Quiesce implements comm.Team.Quiesce.
func Quiesce(ctx context.Context, t *core.Team) error {
	var handlerErr, blockedErr error
	p := collective.Plan{Signature: collective.SignatureOf(collective.Quiesce)}
	err := collective.Run(ctx, t, &p, func(x *collective.Exchange) {
		s := stateLocked(t)
		// Errors are taken as of the last wave. Later ones come of a faster
		// rank's posts, and are the next Quiesce's.
		count := func() core.Counts {
			handlerErr = cmp.Or(handlerErr, s.err)
			s.err = nil
			counts := core.Counts{Posted: s.posted, Handled: s.handled}
			counts.Blocked, blockedErr = s.countBlocked()
			return counts
		}
		x.AwaitTermination(func() bool { return !s.running }, count, func() {})
	})
	if err != nil {
		blockedErr = nil // the handler may yet have been registered
	}
	return errors.Join(err, t.Wrap(p.Kind.String(), errors.Join(handlerErr, blockedErr)))
}

// countBlocked counts the posts that wait for a handler, or behind one that does. The
// error describes that of the lowest rank.
func (s *teamState) countBlocked() (count int64, err error) {
	lowest := s.team.Size()
	for _, p := range s.peers {
		m := s.blocked(p)
		if m == nil {
			continue
		}
		count += int64(p.queue.Len())
		if src, _ := s.team.RankOf(p.jobRank); src < lowest {
			lowest, err = src, s.errNoHandler(src, m)
		}
	}
	return count, err
}
