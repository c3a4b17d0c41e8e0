package comm

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
)

// Errors, for use with [errors.Is].
var (
	// ErrInvalid means a bad rank, tag, root, length, bound or setting.
	ErrInvalid = errors.New("invalid argument")
	// ErrType means an element type with pointers, or a message that does not
	// hold the type asked for.
	ErrType = errors.New("wrong type")
	// ErrTruncated means a message longer than the buffer that received it.
	ErrTruncated = fabric.ErrTruncated
	// ErrCanceled is the result of a request that Cancel withdrew.
	ErrCanceled = errors.New("request canceled")
	// ErrClosed means that the job was closed, the team destroyed or the
	// window freed.
	ErrClosed = errors.New("closed")
	// ErrPeerFailed is matched by every [*PeerError].
	ErrPeerFailed = fabric.ErrPeerFailed
	// ErrMismatch means that members disagree about a collective.
	ErrMismatch = errors.New("collective mismatch")
	// ErrTeamBroken means that a collective has failed on some member.
	ErrTeamBroken = errors.New("team broken")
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

var (
	errNilContext = invalidf("the context is nil")
	errNilTeam    = invalidf("the team is nil")
	errJobClosed  = fmt.Errorf("the job is %w", ErrClosed)
	errTeamClosed = fmt.Errorf("the team is destroyed (%w)", ErrClosed)
)

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// usable returns why a call may not start with ctx.
func usable(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	return ctx.Err()
}

// A call is what an error says of the operation that failed.
type call struct {
	verb      verb
	team      *Team
	peer, tag int // as the caller gave them, or as they matched
}

type verb uint8

const (
	verbOther verb = iota // its errors describe themselves
	verbSend
	verbRecv
	verbProbe
	verbPut
	verbGet
	verbAtomic
	verbAccumulate
	verbFlush
	verbPost
)

var verbs = [...]struct{ name, direction, tag string }{
	verbSend:       {"send", "to", "tag"},
	verbRecv:       {"recv", "from", "tag"},
	verbProbe:      {"probe", "from", "tag"},
	verbPut:        {"put", "to", "offset"},
	verbGet:        {"get", "from", "offset"},
	verbAtomic:     {"atomic", "at", "offset"},
	verbAccumulate: {"accumulate", "to", "offset"},
	verbFlush:      {"flush", "to", ""},
	verbPost:       {"post", "to", "handler"},
}

func (c call) receiving() bool { return c.verb == verbRecv || c.verb == verbProbe }

func (c call) String() string {
	v := verbs[c.verb]
	peer, tag := fmt.Sprintf("rank %d", c.peer), fmt.Sprintf(", %s %d", v.tag, c.tag)
	switch {
	case c.peer == AnySource && c.receiving():
		peer = "any rank"
	case c.peer == ProcNull:
		peer = "ProcNull"
	}
	switch {
	case c.tag == AnyTag && c.receiving():
		tag = ", any tag"
	case v.tag == "":
		tag = ""
	}
	return fmt.Sprintf("%s on %v %s %s%s", v.name, c.team, v.direction, peer, tag)
}

// wrap says which call gave err.
func (c call) wrap(err error) error {
	if err == nil || c.verb == verbOther {
		return err
	}
	return fmt.Errorf("%v: %w", c, err)
}

// wrap says which operation on the team gave err.
func (t *Team) wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s on %v: %w", operation, t, err)
}
