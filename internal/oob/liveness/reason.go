package liveness

import "github.com/weft-hpc/weft/internal/network"

// A Reason is how a peer went.
type Reason uint8

// The partings. The first four are failures.
const (
	Died      Reason = iota // it ended without a word
	Silent                  // its host stopped answering
	Quit                    // it closed its fabric with an ended context
	Abandoned               // as Quit, and took back buffers that it had offered to this rank
	Left                    // it closed in good order, but will not be at the closing barrier
	Finished                // it has passed the closing barrier
)

// Failed reports whether the peer counts as failed.
func (p Reason) Failed() bool { return p < Left }

// Error describes the parting.
func (p Reason) Error() string {
	switch p {
	case Died:
		return "it has gone without closing its fabric"
	case Silent:
		return "its host has not answered within WEFT_PEER_TIMEOUT"
	case Quit, Abandoned:
		return "it has left the job"
	}
	return "it has closed its fabric"
}

// Is tells the end of the peer's process or fabric from a fault of the network.
func (p Reason) Is(target error) bool { return target == network.ErrHungUp && p != Silent }
