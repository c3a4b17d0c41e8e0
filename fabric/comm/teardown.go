package comm

// Quiesce, Destroy and Close all have to find a moment when nothing is under
// way. They do it in waves: each member waits until it is idle, and then all
// add up their counters. Posts are over when two waves in a row have the same
// totals, and those account for every post. With no posts one wave shows it.

import "context"

// A tally is one member's counters, or their sum.
type tally struct {
	posted, handled int64
	stuck           int64 // posts that wait for a Handle
	inTransit       int64 // messages sent and not yet received
	open, broken    int64 // members that are
}

func sumTallies(acc, in []tally) {
	a, b := &acc[0], &in[0]
	*a = tally{
		a.posted + b.posted, a.handled + b.handled, a.stuck + b.stuck,
		a.inTransit + b.inTransit, a.open + b.open, a.broken + b.broken,
	}
}

func boolCount(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// windDown runs waves until posts are over, then calls shut, and goes on until
// no member is open and no message is in transit.
func (x *exchange) windDown(idle func() bool, shut func(), count func() tally) bool {
	var last tally
	for x.waitUntil(&x.team.job.driver.Activity, idle) {
		if x.tally = count(); !allreduce(x, &x.tally, sumTallies) {
			break
		}
		now := x.tally
		steady := now.posted == last.posted && now.handled == last.handled && now.stuck == last.stuck
		if now.posted == now.handled+now.stuck && steady {
			if shut(); now.open == 0 && now.inTransit == 0 {
				return true
			}
		}
		last = now
	}
	return false
}

// startTeardown returns the exchange for Destroy or Close. It has a channel of
// its own, since it must work on a broken team.
func (t *Team) startTeardown(ctx context.Context) *exchange {
	x := newExchange(t, channelTeardown)
	x.ctx, t.collectives.teardown = ctx, x
	if t.dead != nil {
		x.abort(t.dead)
	} else if t.job.state == jobClosed {
		x.abort(errJobClosed)
	}
	return x
}
