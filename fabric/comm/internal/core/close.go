package core

// Close has two parts. The handshake, which package collective supplies, ends the ranks'
// work in good order, and may fail. Then, whatever happened, the job is shut, the fabric
// is closed, and every operation that is left is failed.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// CloseTeamName stands in reports for a team of all ranks whose only collective is Close.
const CloseTeamName = "job"

// launcherTimeout bounds Close's wait for the launcher's answer.
const launcherTimeout = 30 * time.Second

// Close implements comm.Job.Close.
func (j *Job) Close(ctx context.Context) error {
	if err := j.close(ctx); err != nil {
		return fmt.Errorf("close: %w", err)
	}
	return nil
}

func (j *Job) close(ctx context.Context) error {
	switch {
	case j.unset():
		return errs.Invalidf("the job is nil")
	case ctx == nil:
		return errs.ErrNilContext
	case panicking():
		return errors.New("skipped during a panic")
	}
	w := j.worker
	w.Lock()
	if j.InHandlerLocked(ctx) {
		w.Unlock()
		return errInHandler
	}
	if j.state > JobOpen {
		w.Unlock()
		return j.waitForFirstClose(ctx)
	}
	defer close(j.done)

	j.state = JobClosing
	endSpan := j.world.TraceLocked("close", 0)
	err := ctx.Err()
	if err == nil {
		err = j.config.CloseHandshake(ctx, j)
	}
	if err != nil {
		j.LeaveEarlyLocked()
	}
	err = j.stopLocked(ctx, err)
	endSpan(err)
	j.EndTimelineLocked()
	w.Unlock()

	w.Join()
	j.beforeEnd()
	j.atEnd()
	// The launcher is told even after a failure or an interruption: this rank did not crash.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), launcherTimeout)
	defer cancel()
	return errors.Join(err, j.session.Close(ctx))
}

func (j *Job) waitForFirstClose(ctx context.Context) error {
	select {
	case <-j.done:
	case <-ctx.Done():
	}
	select {
	case <-j.done:
		return nil
	default:
		return ctx.Err()
	}
}

// ShutLocked refuses further calls on every team, and starts to discard messages.
func (j *Job) ShutLocked() {
	if j.state >= JobShut {
		return
	}
	j.state = JobShut
	w := j.worker
	for t := range j.TeamsLocked() {
		t.ShutLocked()
		j.closing.holdSends(t)
	}
	for _, feature := range j.features {
		feature.Shut()
	}
	for t := range j.contexts.formed {
		if t.ended != nil || t.RemovedLocked() {
			t.dropClaimedLocked(AnySource)
			t.DiscardEverythingLocked()
		}
	}
	for i := range j.contexts.released.Len() {
		w.discardAll(*j.contexts.released.At(i), ChannelUser, func(m fabric.Message) { j.reportDiscardLocked(nil, m) })
	}
}

// LeaveEarlyLocked shuts the job of a rank that will not wait for the others. To them it has
// failed, so it must tell them nothing that a dead rank would not.
func (j *Job) LeaveEarlyLocked() {
	j.leavesEarly = true
	j.ShutLocked()
}

// LeavesEarlyLocked reports whether [Job.LeaveEarlyLocked] has been called.
func (j *Job) LeavesEarlyLocked() bool { return j.leavesEarly }

// MarkAllShutLocked records that every rank has shut the job.
func (j *Job) MarkAllShutLocked() { j.state = JobAllShut }

// IdleLocked reports whether the program's operations and goroutines have all finished,
// in a job that is shut.
func (j *Job) IdleLocked() bool {
	for t := range j.TeamsLocked() {
		if !t.IdleLocked() {
			return false
		}
	}
	return j.tasks == 0 && j.world.FeaturesIdleLocked()
}

// stopLocked closes the fabric, and fails whatever is left. It is given the handshake's
// error, and returns that if it is not nil. It releases the lock meanwhile.
func (j *Job) stopLocked(ctx context.Context, handshakeErr error) error {
	w := j.worker
	j.state = JobClosed
	f := w.stop()
	j.endLife()
	if handshakeErr != nil {
		ctx = j.lifetime // which has ended, so that the fabric waits for nobody
	}
	w.Unlock()
	err := f.Close(ctx)
	w.Lock()

	for t := range j.TeamsLocked() {
		t.active.Abandon()
	}
	for _, feature := range j.features {
		feature.Abandon()
	}
	w.Background.Abandon()
	j.closing.finishHeldSends()
	w.Broadcast(&w.Activity)
	if handshakeErr != nil {
		return handshakeErr
	}
	j.closing.warn(j.logger)
	return err
}
