package core

// How a rank that is a process ends.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/bootstrap"
)

const (
	// effectDelay is how long a rank keeps quiet if its error is only the effect of
	// another rank's. The launcher usually ends it meanwhile, and the user reads the
	// cause alone.
	effectDelay = 400 * time.Millisecond

	// rankZeroDelay is the same for an error that rank 0 may have too, so that one which
	// all ranks share is usually printed once.
	rankZeroDelay = 100 * time.Millisecond
)

var errGoexit = errors.New("it called runtime.Goexit")

// RunAndExit runs the program's body, closes the job and exits the process, as comm.Main
// describes.
func (j *Job) RunAndExit(ctx context.Context, body func() error) {
	defer func() { // reached only by a panic or Goexit
		if !panicking() {
			j.exit(errGoexit, 1)
		}
	}()
	err := body()
	if err == nil {
		err = j.closeAfterSuccess(ctx)
	}
	switch {
	case err == nil:
		os.Exit(0) //nolint:gocritic // the deferred call is not for this case
	case j.isLeftOut():
		j.reportEnd(err)
		os.Exit(1) // the other ranks go on
	case errors.Is(err, fabric.ErrPeerFailed) || errors.Is(err, errs.ErrTeamBroken):
		time.Sleep(effectDelay)
	case j.rank > 0:
		time.Sleep(rankZeroDelay)
	}
	j.exit(err, 1)
}

func (j *Job) isLeftOut() bool {
	j.worker.Lock()
	defer j.worker.Unlock()
	return j.CheckIncludedLocked() != nil
}

// closeAfterSuccess closes the job of a body that has returned nil, and returns the
// error that the rank must still report.
func (j *Job) closeAfterSuccess(ctx context.Context) error {
	j.worker.Lock()
	knewOfDeath := len(j.failed) > 0 && !j.anyUnreachableLocked()
	j.worker.Unlock()

	err := j.Close(ctx)
	hasLauncher := j.session.Identity().Launcher != bootstrap.NoLauncher
	switch {
	case hasLauncher && errors.Is(err, fabric.ErrPeerFailed):
		return nil // the launcher reports a death, and markFailedLocked has warned of anything else
	case j.config.Settings.KeepGoing && isOnlyPeerFailure(err):
		return nil
	case knewOfDeath && isOnlyPeerFailure(err):
		return nil
	}
	return err
}

// isOnlyPeerFailure reports whether each of the errors that err joins is a peer's
// failure. Close joins the fabric's error with the session's, such as an abort.
func isOnlyPeerFailure(err error) bool {
	switch err := err.(type) { //nolint:errorlint // this walks the tree itself
	case *fabric.PeerError:
		return true
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(part error) bool { return !isOnlyPeerFailure(part) })
	case interface{ Unwrap() error }:
		return isOnlyPeerFailure(err.Unwrap())
	}
	return false
}

// Abort implements comm.Job.Abort.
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

// exit ends the job. It prints the reason first, since a launcher may kill at once.
func (j *Job) exit(reason error, code int) {
	j.reportEnd(reason)
	j.session.Abort(code)
	os.Exit(code)
}

// reportEnd comes just before the process exits.
func (j *Job) reportEnd(reason error) {
	j.beforeEnd()
	fmt.Fprintf(os.Stderr, "weft: rank %d: %v\n", j.rank, reason)
	if j.timeline != nil { // it does not change after Init, so this needs no lock
		j.worker.Lock() // for good, so that nothing is recorded after the end
		j.EndTimelineLocked()
	}
	j.atEnd()
}

// panicking reports whether the caller is running as a deferred call of a
// panic. Unlike recover, it leaves the panic and its trace alone.
func panicking() bool {
	var callers [17]uintptr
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
