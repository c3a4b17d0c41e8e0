package comm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

// A Body is what each rank of a job runs.
type Body = func(ctx context.Context, world *Team) error

// Main calls [Init], runs body, calls [Job.Close] and exits the process. If
// body returns an error, Main prints it and ends the whole job with status 1.
// A panic ends the job too, with its trace. A body that returns nil after a
// peer's death has dealt with it, and its rank exits with status 0. With no
// launcher to report it, a failure that the body cannot have dealt with is an
// error: a peer that is cut off, or one that fails after the body has returned.
//
// Main does not return, so the caller's deferred calls do not run. Nothing
// cancels the body's context: use [os/signal.NotifyContext] for that.
func Main(body Body, opts ...Option) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	job, err := Init(ctx, append(slices.Clip(opts), func(c *jobConfig) { c.exits = true })...)
	if err != nil {
		fmt.Fprintf(os.Stderr, "weft: %v\n", err)
		os.Exit(1) //nolint:gocritic // nothing is left that the context could stop
	}

	defer func() { // reached only by a panic or Goexit
		if !panicking() {
			job.exit(errGoexit, 1)
		}
	}()
	if body == nil {
		err = errNilBody
	} else if err = body(ctx, job.world); err == nil {
		err = job.closeAfterSuccess(ctx)
	}
	switch {
	case err == nil:
		os.Exit(0)
	case errors.Is(err, ErrPeerFailed) || errors.Is(err, ErrTeamBroken):
		time.Sleep(causeFirst)
	case job.rank > 0:
		time.Sleep(rootFirst)
	}
	job.exit(err, 1)
}

// closeAfterSuccess closes the job of a body that has returned nil, and returns the
// error that the rank must still report.
func (j *Job) closeAfterSuccess(ctx context.Context) error {
	j.driver.Lock()
	knewOfDeath := len(j.dead) > 0 && !j.anyUnreachable()
	j.driver.Unlock()

	err := j.Close(ctx)
	hasLauncher := j.session.Identity().Launcher != bootstrap.NoLauncher
	switch {
	case hasLauncher && errors.Is(err, ErrPeerFailed):
		return nil // the launcher reports a death, and peerFailed has warned of anything else
	case knewOfDeath && isOnlyPeerFailure(err):
		return nil
	}
	return err
}

// isOnlyPeerFailure reports whether each of the errors that err joins is a peer's
// failure. Close joins the fabric's error with the session's, such as an abort.
func isOnlyPeerFailure(err error) bool {
	switch err := err.(type) { //nolint:errorlint // this walks the tree itself
	case *PeerError:
		return true
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(part error) bool { return !isOnlyPeerFailure(part) })
	case interface{ Unwrap() error }:
		return isOnlyPeerFailure(err.Unwrap())
	}
	return false
}

// causeFirst is how long a rank whose error is only the effect of another's
// keeps quiet. The launcher usually ends it meanwhile, and the user reads the
// cause alone.
const causeFirst = 400 * time.Millisecond

// rootFirst is the same for an error that rank 0 may have too, so that one which
// all ranks share is usually printed once.
const rootFirst = 100 * time.Millisecond

var (
	errGoexit  = errors.New("it called runtime.Goexit")
	errNilBody = invalidf("the body is nil")
)

// Abort ends every rank of the job with an exit status, or with 1 where that
// would be 0. It does not return. Under [Local] it ends the calling goroutine
// and makes Local fail.
func (j *Job) Abort(code int) {
	if code%256 == 0 {
		code = 1
	}
	err := fmt.Errorf("aborted with status %d", code)
	if j.unset() {
		fmt.Fprintln(os.Stderr, "weft:", err)
		os.Exit(code)
	}
	if j.local != nil {
		j.local.fail(j.rank, err)
		runtime.Goexit()
	}
	j.exit(err, code)
}

// exit ends the job. The reason comes first, since a launcher may kill at once.
func (j *Job) exit(reason error, code int) {
	fmt.Fprintf(os.Stderr, "weft: rank %d: %v\n", j.rank, reason)
	if j.trace != nil {
		j.driver.Lock()
		j.stopTracing()
	}
	j.session.Abort(code)
	os.Exit(code)
}

// panicking reports whether the caller is running as a deferred call of a
// panic. Unlike recover, it leaves the panic and its trace alone.
func panicking() bool {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for {
		frame, more := frames.Next()
		if frame.Function == "runtime.gopanic" {
			return true
		}
		if !more {
			return false
		}
	}
}
