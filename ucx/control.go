//go:build ucx && linux && cgo

package ucx

// Control messages travel on a liveness connection, so they need no UCX endpoint. Each is a
// byte that gives its kind, and then a body.

import "fmt"

const (
	controlConnect    = iota // asks the receiver to make its endpoint; the body is the sender's address
	controlConnected         // the sender has made its endpoint, as asked
	controlAskAddress        // asks the receiver for a controlConnect
	controlDropped           // the sender has marked the receiver failed; the body says why
	controlProbe             // a quiescence probe; the body is its id
	controlQuiescent         // the answer to that, with the same body
)

func (r *rank) sendControl(rank int, kind byte, body []byte) {
	r.Monitor.Send(rank, append([]byte{kind}, body...))
}

func (r *rank) onControl(rank int, message []byte) {
	if len(message) == 0 {
		return
	}
	kind, body := message[0], message[1:]
	switch kind {
	case controlConnect:
		r.onConnectRequest(r.record(rank), body)
	case controlAskAddress:
		r.sendControl(rank, controlConnect, r.address.encode())
	case controlConnected:
		r.markReady(r.record(rank))
	case controlDropped:
		_ = r.MarkFailed(&r.record(rank).Peer, fmt.Errorf("it cannot reach this rank: %s", body))
	case controlProbe:
		r.sendControl(rank, controlQuiescent, body)
	case controlQuiescent:
		r.quiescence.onAnswer(rank, body)
	}
}
