package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// WeftRun is the [Identity.Launcher] of a rank that "weft run" started.
const WeftRun = "weft run"

// NoLauncher is the [Identity.Launcher] of ranks that meet at WEFT_ADDR.
const NoLauncher = "rendezvous"

// joined is set once Open has taken the process's one connection to its
// launcher.
var joined atomic.Bool

var errJoined = errors.New("this process has already joined its job, and a launcher lets it join only once")

// openLibrary joins through the PMI-2 C library. It is nil in a build without it.
var openLibrary opener

// openPMIx joins through libpmix. It is nil in a build without it.
var openPMIx opener

// pmixVariable names the job that a PMIx server has started this process in.
const pmixVariable = "PMIX_NAMESPACE"

// Open joins the job that this process was started in. With no launcher, that is
// a job of one. Under a launcher it waits for all ranks, and works only once.
func Open(ctx context.Context) (Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	open, err := choose()
	switch {
	case joined.Load():
		return nil, errJoined
	case err != nil:
		return nil, err
	case open == nil:
		return Local(1)[0], nil
	}
	if joined.Swap(true) { // another goroutine was faster
		return nil, errJoined
	}
	return open(ctx)
}

// An opener joins a job in one way.
type opener func(context.Context) (Session, error)

// choose returns the way to join that the environment offers, or nil for a job
// of one. PMI comes first because "weft run" may be started within any other job.
// The TCP store is next because the user has asked for it.
func choose() (opener, error) {
	l, launched := findLauncher()
	switch {
	case offersPMI():
		return through("PMI", openPMI), nil
	case wantsTCPStore() && !needsLibrary(l):
		return chooseTCPStore()
	case openPMIx != nil && os.Getenv(pmixVariable) != "":
		return through("PMIx", openPMIx), nil
	case needsLibrary(l):
		return through("PMI", openLibrary), nil
	case launched && !l.hasOneTask():
		return nil, l.refusal()
	}
	return nil, nil
}

// through wraps open, so that its errors name the protocol.
func through(protocol string, open opener) opener {
	return func(ctx context.Context) (Session, error) {
		s, err := open(ctx)
		if err != nil {
			return nil, fmt.Errorf("joining the job through %s: %w", protocol, err)
		}
		return s, nil
	}
}

// Launched reports whether this process is a rank under a launcher, supported or
// not. The only task of a launcher that offers no PMI does not count: that is
// how an interactive shell on a cluster is started.
func Launched() bool {
	open, err := choose()
	return open != nil || err != nil || joined.Load()
}

// exitRank ends this process when its job is over and no launcher is there to end it.
func exitRank(rank, status int, cause error) {
	fmt.Fprintf(os.Stderr, "weft: rank %d is exiting: %v\n", rank, cause)
	os.Exit(status)
}
