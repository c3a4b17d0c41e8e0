package scaffold

// A peer goes in two steps:
//
//  1. It is marked failed as soon as the library or the liveness Monitor says that it has
//     gone, and nothing more is sent to it. That calls nobody, so any method may do it.
//  2. Progress purges it: the back end takes in what the peer had sent, calls MarkPurged, and
//     fails every request that still waits for the peer.
//
// A peer that closes in good order takes the same steps, but the caller is not told of it.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
)

// A Peer is the state of one rank of the job, which may be this one.
type Peer struct {
	Rank   int
	Err    error // a *fabric.PeerError once the peer is marked failed
	Purged bool

	Disconnected bool            // the Monitor has reported it gone
	Reason       liveness.Reason // why; until then it is Died, the zero Reason

	Sends    Backlog
	Accesses Backlog // puts and atomics
}

type disconnect struct {
	rank   int
	reason liveness.Reason
}

// Listen starts the rank's Monitor. [Rank.ReadDisconnects] calls peer once for each rank that
// the Monitor has reported gone, to get the back end's record of it.
func (r *Rank) Listen(peer func(rank int) *Peer) (err error) {
	r.disconnectedPeer = peer
	r.Monitor, err = liveness.Listen(r.Config.Rank, r.Config.Size, r.Config.Secret, func(rank int, reason liveness.Reason) {
		r.disconnects.Put(disconnect{rank, reason})
		r.Wake()
	})
	return err
}

// ReadDisconnects marks failed the peers that the Monitor has reported gone. A back end
// calls it before it trusts received data, in case the sender has [liveness.Abandoned] the buffer.
func (r *Rank) ReadDisconnects() {
	if r.disconnects.Full() {
		r.applyDisconnects()
	}
}

func (r *Rank) applyDisconnects() {
	for _, d := range r.disconnects.TakeAll() {
		p := r.disconnectedPeer(d.rank)
		p.Disconnected, p.Reason = true, d.reason
		if p.Err != nil {
			r.ToPurge = append(r.ToPurge, p) // again, since it may have sent more after the first purge
		}
		_ = r.MarkFailed(p, r.Monitor.Cause(d.rank))
	}
}

// MarkFailed sets a peer's Err and queues the peer to be purged, unless it has failed already.
// It returns that Err, for any operation that needed the peer.
func (r *Rank) MarkFailed(p *Peer, cause error) error {
	if p.Err == nil {
		p.Err = &fabric.PeerError{Rank: p.Rank, Err: cause}
		r.FailedPeers = append(r.FailedPeers, p)
		r.ToPurge = append(r.ToPurge, p)
	}
	return p.Err
}

// MarkPurged records that all that a failed peer sent has been taken in. The first time, it
// reports the failure to the caller.
func (r *Rank) MarkPurged(p *Peer) {
	first := !p.Purged
	p.Purged = true
	if first && p.Reason.Failed() && !r.Closing {
		r.Config.Failed(p.Err.(*fabric.PeerError)) //nolint:errorlint // MarkFailed made it
	}
}
