package core

// Two living ranks may lose only their own connection, and then each takes the other to have failed.
// The members of an agreement must share one view, so there they take each other's word. To make that
// word true, they tell the rank in question:
//
//	leave out  →   to a rank that another has reported as failed
//
// If that rank lives, and the sender has not itself failed, it records its own failure. Every call
// then gives that error, until the program exits or calls Close.

import (
	"errors"

	"github.com/weft-hpc/weft/fabric"
)

var (
	errReported = errors.New("another rank has reported that")
	errLeftOut  = errors.New("the other ranks have left it out, since one of them cannot reach it")
)

// ReportedFailureLocked returns the error for a job rank that another has reported as failed. It is this
// rank's own, if it has one.
func (j *Job) ReportedFailureLocked(rank int) *fabric.PeerError {
	if err := j.failed[rank]; err != nil {
		return err
	}
	return &fabric.PeerError{Rank: rank, Err: errReported}
}

// LeaveOutLocked takes a job rank to have failed, on another's word. It may be this rank.
func (j *Job) LeaveOutLocked(rank int) {
	if j.state == JobClosed || j.failed[rank] != nil {
		return
	}
	err := j.ReportedFailureLocked(rank)
	if rank == j.rank {
		err.Err = errLeftOut
		j.logger.Warn("this rank has failed", "cause", err.Err)
	} else {
		j.worker.SendControl(rank, controlLeaveOut, Header{}, nil, 0)
	}
	j.hearsay[rank] = true
	j.recordFailureLocked(err)
}

func (j *Job) receiveLeaveOutLocked(from int, _ Header, _ []byte) bool {
	if j.failed[from] == nil {
		j.LeaveOutLocked(j.rank)
	}
	return true
}

// HasStoppedLocked reports whether this rank's own fabric has said that a job rank has failed.
// Until then, one that has been left out may still be sending, or touching shared memory.
func (j *Job) HasStoppedLocked(rank int) bool { return j.failed[rank] != nil && !j.hearsay[rank] }

// CheckIncludedLocked returns this rank's own failure, or nil unless it has been left out.
func (j *Job) CheckIncludedLocked() error { return j.world.CheckAliveLocked(j.rank) }
