package lifeline

import "errors"

// A Parting is how a peer went.
type Parting uint8

// The partings. The first four are failures.
const (
	Died      Parting = iota // it ended without a word
	Silent                   // its host stopped answering
	Quit                     // it closed its fabric with an ended context
	Abandoned                // as Quit, and took back buffers that it had offered to this rank
	Left                     // it closed in good order, but will not be at the closing barrier
	Finished                 // it has passed the closing barrier
)

// Failed reports whether the peer counts as failed.
func (p Parting) Failed() bool { return p < Left }

// Err describes the parting, as the cause in a fabric.PeerError.
func (p Parting) Err() error {
	switch p {
	case Died:
		return errors.New("it has gone without closing its fabric")
	case Silent:
		return errors.New("its host has not answered within WEFT_PEER_TIMEOUT")
	case Quit, Abandoned:
		return errors.New("it has left the job")
	}
	return errors.New("it has closed its fabric")
}
