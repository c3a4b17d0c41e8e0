package fabric

import (
	"errors"
	"fmt"
)

var (
	// ErrTruncated means that a message was longer than the buffer that
	// received it.
	ErrTruncated = errors.New("message truncated")

	// ErrPeerFailed is matched by every [*PeerError].
	ErrPeerFailed = errors.New("peer failed")
)

// A PeerError reports that a rank died or cannot be reached.
type PeerError struct {
	Rank int   // its rank in the job
	Err  error // what was observed; may be nil
}

// Error names the rank, and what was observed.
func (e *PeerError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("rank %d failed", e.Rank)
	}
	return fmt.Sprintf("rank %d failed: %v", e.Rank, e.Err)
}

// Is reports whether target is [ErrPeerFailed].
func (e *PeerError) Is(target error) bool { return target == ErrPeerFailed }

// Unwrap returns what was observed.
func (e *PeerError) Unwrap() error { return e.Err }
