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
// same body with [Local]. "weft info" lists the WEFT_* environment variables
// that adjust a job.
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
// A rank is a rank in the call's team, unless it is called a job rank. A tag
// is from 0 to [MaxTag]. A call keeps no slice after it returns, except the
// buffers of a [Request], a [Persistent] or an [InFlightError].
//
// A bad argument gives an error, never a panic. Its text names the operation,
// team, peer and tag, and may change between releases: use [errors.Is].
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
// matched one or a collective. Transfers advance while the program computes,
// and in every call that polls. A receive from a living rank that never sends
// waits until its context ends, even if that rank has called [Job.Close].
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
// it. On the others that collective, unless they have finished it, and every
// later one give [ErrTeamBroken]. Point-to-point calls, posts, window accesses
// and [Team.Destroy] still work. A refused Destroy or [Team.Release], and a
// handler's error, break nothing.
//
// Members that disagree on the collective, root or length get [ErrMismatch] or
// [ErrTeamBroken]: always under [Local] and with WEFT_CHECK=1, and otherwise
// when a message shows it.
//
// Lengths are compared in bytes. Local and WEFT_CHECK=1 also compare a reduction's
// element types, and its Ops where those are built in.
//
// Buffers that only the root needs are ignored elsewhere. A collective may wait
// for any member. A team runs its collectives one at a time, in the order of the
// calls, so to overlap two, use two teams.
//
// # Failures
//
// A launcher normally ends the job when a rank dies, but "weft run -tolerate"
// does not. Once a rank is known to be dead, what it had delivered can still be
// received. Other operations that need it, and receives from [AnySource] on
// its teams, give a [*PeerError]. The death cancels no context. The survivors
// go on with [Team.Revoke], [Team.Agree] and [Team.Shrink].
package comm
