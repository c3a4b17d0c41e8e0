//go:build ucx && linux && cgo

package ucx

import "fmt"

// A note is what a peer has said on its lifeline: a subject, and then a body.
type note struct {
	rank int
	text []byte
}

// The subjects.
const (
	noteConnect = iota // make your endpoint to the rank with this address
	noteTaken          // I have done so, at your word
	noteDropped        // I have given you up, for this reason
	noteRoll           // answer when you are not inside UCX
	notePresent        // the answer, with the same body
)

func (r *rank) sendNote(rank int, subject byte, body []byte) {
	r.monitor.Send(rank, append([]byte{subject}, body...))
}

func (r *rank) readNotes() {
	for _, n := range r.inbox.takeNotes() {
		if len(n.text) == 0 {
			continue
		}
		switch body := n.text[1:]; n.text[0] {
		case noteConnect:
			r.accept(r.record(n.rank), body)
		case noteTaken:
			r.start(r.record(n.rank))
		case noteDropped:
			_ = r.lose(r.record(n.rank), fmt.Errorf("it cannot reach this rank: %s", body))
		case noteRoll:
			r.sendNote(n.rank, notePresent, body)
		case notePresent:
			r.roll.answered(n.rank, body)
		}
	}
}
