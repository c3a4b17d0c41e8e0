// Package errs holds the errors that all of comm's packages return. Package comm exports
// and documents those that a program tests for.
package errs

import (
	"context"
	"errors"
	"fmt"
)

// The kinds of error.
var (
	ErrInvalid    = errors.New("invalid argument")
	ErrType       = errors.New("wrong type")
	ErrCanceled   = errors.New("request canceled")
	ErrClosed     = errors.New("closed")
	ErrMismatch   = errors.New("collective mismatch")
	ErrTeamBroken = errors.New("team broken")
	ErrRevoked    = Explain("team revoked", ErrTeamBroken)
)

// Particular errors of those kinds.
var (
	ErrNilContext = Invalidf("the context is nil")
	ErrNilTeam    = Invalidf("the team is nil")
	ErrJobClosed  = fmt.Errorf("the job is %w", ErrClosed)
	ErrTeamClosed = fmt.Errorf("the team is destroyed (%w)", ErrClosed)
)

// Invalidf returns an [ErrInvalid] that says what is wrong.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Explain returns an error that has its own text, and wraps some causes.
func Explain(text string, causes ...error) error { return &explained{text, causes} }

type explained struct {
	text   string
	causes []error
}

func (e *explained) Error() string   { return e.text }
func (e *explained) Unwrap() []error { return e.causes }

// Protocolf returns the error for a message that no correct peer would send.
func Protocolf(format string, args ...any) error {
	return fmt.Errorf("protocol error: "+format, args...)
}

// CheckContext returns why a call may not start with ctx, or nil.
func CheckContext(ctx context.Context) error {
	if ctx == nil {
		return ErrNilContext
	}
	return ctx.Err()
}
