package comm

import (
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/internal/host"
)

// Errors, for use with [errors.Is].
var (
	// ErrInvalid means a bad rank, tag, root, length, bound or setting.
	ErrInvalid = errs.ErrInvalid
	// ErrType means an element type with pointers, or a message that does not
	// hold the type asked for.
	ErrType = errs.ErrType
	// ErrTruncated means a message longer than the buffer that received it.
	ErrTruncated = fabric.ErrTruncated
	// ErrCanceled is the result of a request that Cancel withdrew.
	ErrCanceled = errs.ErrCanceled
	// ErrClosed means that the job was closed, the team destroyed or the
	// window freed.
	ErrClosed = errs.ErrClosed
	// ErrPeerFailed is matched by every [*PeerError].
	ErrPeerFailed = fabric.ErrPeerFailed
	// ErrMismatch means that members disagree about a collective.
	ErrMismatch = errs.ErrMismatch
	// ErrTeamBroken means that a collective has failed on some member.
	ErrTeamBroken = errs.ErrTeamBroken
	// ErrRevoked means that a member has called [Team.Revoke]. It is an
	// ErrTeamBroken too.
	ErrRevoked = errs.ErrRevoked
	// ErrExhausted means that a stated limit has been reached.
	ErrExhausted = host.ErrExhausted
)

// A PeerError reports that a rank has died or cannot be reached. Its field Rank
// is a job rank.
type PeerError = fabric.PeerError

// An InFlightError is returned by a call that its context interrupted too late
// to be withdrawn. All that is left of the call goes on, and its buffers are
// the library's until Request completes.
type InFlightError struct {
	Request *Request
	err     error
}

// Error describes the call and its interruption.
func (e *InFlightError) Error() string {
	return fmt.Sprintf("%v (the operation is still in flight)", e.err)
}

// Unwrap returns an error that wraps the context's.
func (e *InFlightError) Unwrap() error { return e.err }
