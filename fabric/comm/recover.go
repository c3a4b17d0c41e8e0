package comm

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
)

// Failed returns the members that this rank knows to have died, as ranks of the
// team, ascending. Other members may know of more or fewer, until [Team.Agree]
// or [Team.Shrink].
//
// If an error has named a death that this rank has only heard of, Failed waits
// up to two seconds for the rank to confirm it.
func (t *Team) Failed() []int { return t.core().Failed(false) }

// Acknowledge returns what [Team.Failed] does, and lets the team's receives and
// probes from [AnySource] wait again, until this rank learns of another death.
func (t *Team) Acknowledge() []int { return t.core().Failed(true) }

// Revoke ends the team's pending and later messages, probes, collectives, posts
// and window accesses with [ErrRevoked], on every living member. That frees
// members which wait for living ones, so that all can go on to [Team.Shrink].
//
// Any one member may call it, and it does not wait. Once another member has
// heard, all will, even if the caller dies. Other teams are untouched.
func (t *Team) Revoke() { t.core().Revoke() }

// Agree gives every surviving member the same answer: false if any member
// passed false or died before calling, true if all passed true and none died,
// and otherwise either. So after true, every member is known to have got this far.
//
// It is collective over the living members, who must make their calls of Agree
// and [Team.Shrink] in the same order. It works on a broken or revoked team,
// whichever other collectives each member has reached, and while members die.
// A death is never its error.
//
// If the context ends, the vote stands and the error is an [*InFlightError].
func (t *Team) Agree(ctx context.Context, ok bool) (bool, error) {
	return recovery.Agree(ctx, t.core(), ok)
}

// Shrink gives every surviving member the same new team, in the old order,
// without any member that one of them knew to be dead when it called. Those left
// out count as [Team.Failed] on every survivor. A member that dies meanwhile may
// be in the new team, as a dead member. It is collective as [Team.Agree] is.
//
// A member that is left out although it lives, because another cannot reach it,
// gets a [*PeerError] that names its own rank, from this and every later call.
//
// If the context ends, the error is an [*InFlightError]. The other members then
// still get the new team, and find it revoked.
func (t *Team) Shrink(ctx context.Context, opts ...TeamOption) (*Team, error) {
	var p plan
	c := p.configure(0, 0, opts)
	child, err := collective.Shrink(ctx, t.core(), c.choice, p.Err)
	return (*Team)(child), err
}
