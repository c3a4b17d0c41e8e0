package liveness

import "github.com/weft-hpc/weft/internal/network"

// A Reason says why a peer has disconnected.
type Reason uint8

// The reasons. The first four are failures.
const (
	Died      Reason = iota // its connection ended without a reason
	Silent                  // its host stopped answering
	Quit                    // it closed its fabric with an ended context
	Abandoned               // as Quit, and took back buffers that it had offered to this rank
	Left                    // it closed in good order, but will not be at the closing barrier
	Finished                // it has passed the closing barrier
)

// isOwnWord reports whether the peer has given the reason itself.
func (r Reason) isOwnWord() bool { return Quit <= r && r <= Finished }

// Failed reports whether the peer counts as failed.
func (r Reason) Failed() bool { return r < Left }

// Error describes the reason.
func (r Reason) Error() string {
	switch r {
	case Died:
		return "it has gone without closing its fabric"
	case Silent:
		return "its host has not answered within WEFT_PEER_TIMEOUT"
	case Quit, Abandoned:
		return "it has left the job"
	}
	return "it has closed its fabric"
}

// Is matches [network.ErrHungUp] if the peer's process or fabric has ended, as opposed to
// a fault of the network.
func (r Reason) Is(target error) bool { return target == network.ErrHungUp && r != Silent }
