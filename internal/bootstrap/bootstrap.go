// Package bootstrap finds out how this process was launched, and lets the ranks of
// a job exchange addresses before they have a fabric. Every launcher offers a
// key-value store and a barrier in some form. Each has its client in a package below this
// one, and a [Session] makes them all behave alike.
package bootstrap

import (
	"context"

	"github.com/weft-hpc/weft/fabric"
)

// A Session is one rank's connection to its launcher.
type Session interface {
	fabric.Bootstrap

	// Identity never changes.
	Identity() Identity

	// Abort asks the launcher to end every rank with this status. It does
	// not wait for a call that is under way, and may return.
	Abort(code int)

	// Close tells the launcher that the rank has finished in good order.
	Close(ctx context.Context) error
}

// An Identity is a rank's place in its job.
type Identity struct {
	Launcher   string // such as "pmi", for people to read; empty if there is none
	Rank, Size int
	LocalSize  int    // ranks on this host, or zero if the launcher does not say
	Secret     []byte // 32 bytes, the same on every rank
}
