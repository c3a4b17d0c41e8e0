// Package comm is Weft's API: tagged messages, teams, collectives, one-sided
// windows and active messages between the ranks of a parallel job.
//
//	func main() {
//		comm.Main(func(ctx context.Context, world *comm.Team) error {
//			sum := []float64{float64(world.Rank())}
//			if err := comm.Allreduce(ctx, world, sum, sum, comm.Sum); err != nil {
//				return err
//			}
//			fmt.Println(world.Rank(), sum[0])
//			return nil
//		})
//	}
//
// Start it with "weft run -n 4 PROGRAM" or a cluster's launcher, and test the
// same body with [Local].
//
// # Rules for every call
//
// Every call is safe from any goroutine. Collective calls on one team must
// start in the same order on every member. Making and destroying teams and
// windows, [Window.Fence] and [Team.Quiesce] are collective too.
//
// An element type has no pointers: it is a number, a bool, or an array or
// struct of those. Any other gives [ErrType]. Bytes travel as they are, so the
// two sides' types are not compared. Nil and empty buffers, and elements of no
// size, make a message of no bytes. A message may be of any length.
//
// A bad argument gives an error, never a panic. Its text names the operation,
// team, peer and tag.
//
// # Contexts
//
// A call that waits takes a context, and starts nothing if that has already
// ended. When the context ends the wait, the error wraps the context's. Either
// the call no longer uses its buffers and a send was not made, or the error is
// an [*InFlightError]. An interrupted receive or probe consumes no message; one
// that has already matched finishes instead. [Request.Wait] only stops waiting.
//
// # Matching
//
// Messages from one sender on one team match in the order in which they were
// started, and receives in the order in which they were posted. A team's
// messages match nothing on another team or in a collective. A standard send
// of any size may wait for its receive. Unmatched messages never hold up a
// matched one or a collective.
//
// A message longer than its buffer is consumed and gives the receiver
// [ErrTruncated], while its sender succeeds. A receive writes nothing past the
// message. Several receives may share a buffer, whose contents are then
// unspecified.
//
// # Collectives
//
// A collective that fails, is interrupted, or is refused for its context or
// arguments on one member breaks the team for all, so that nobody waits for
// it. That collective and every later one give [ErrTeamBroken] on the others.
// Point-to-point calls and [Team.Destroy] still work.
//
// Members that disagree on the collective, root or length get [ErrMismatch] or
// [ErrTeamBroken]: always under [Local] and with WEFT_CHECK=1, and otherwise
// when a message shows it.
//
// Buffers that only the root needs are ignored elsewhere. A collective may wait
// for any member, and for the team's earlier collectives.
//
// # Failures
//
// Once a rank is known to be dead, what it had delivered can still be
// received. Other operations that need it, and receives from [AnySource] on
// its teams, give a [*PeerError]; a collective may give [ErrTeamBroken]
// instead. The death cancels no context.
package comm
