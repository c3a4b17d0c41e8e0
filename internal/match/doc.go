// Package match pairs messages with the receives and probes that select them, as MPI does,
// in O(1) time at any depth and with any wildcards.
//
// A [Posted] queue holds what waits for a message, and an [Unmatched] queue the messages
// that nothing has selected yet. Neither is safe for concurrent use, and neither allocates
// in steady use.
package match
