// Package core is the part of comm that every feature builds on: the job and its teams,
// point-to-point messages and their requests, control messages, and peers' failures.
//
// It knows no feature. Collectives, windows, active messages and diagnosis each plug in
// through three seams:
//
//   - A [Worker] owns the lock, the fabric and the pools, and alone calls the fabric. A
//     feature starts its transfers as [Operation] values.
//   - A feature registers a handler for each kind of control message that it sends, with
//     [Worker.HandleControl].
//   - A feature implements [Lifecycle], through which it hears of failures, Destroy and
//     Close. It keeps its own state on a team, under a [Key].
//
// # Locking
//
// The worker's lock guards all that changes in a job, its teams and its features. The
// methods of [Worker], [Operation] and [List] need it held, and callbacks run with it held.
// On other types, a method that needs it has a name that ends in Locked. Any other method
// takes the lock itself, or needs none. A wait or a poll may release the lock meanwhile.
//
// Package comm defines its own types as [Job], [Team], [Request], [Persistent] and
// [Message], so an exported field of those would become part of Weft's API. They have none.
package core

// A noCopy field makes go vet object to a copy of its struct. It goes first, where it
// takes no room.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}
