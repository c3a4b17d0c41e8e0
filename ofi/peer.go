//go:build ofi && linux && cgo

package ofi

import (
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/ofi/internal/libfabric"
)

// A peer is all that the link knows of one rank, which may be this one. Once connected, it is the
// engine's [link.Conn] and [link.Getter].
type peer struct {
	nic   *nic
	rank  int
	state peerState

	contact      contact
	address      libfabric.Address
	inserted     bool      // address is valid
	reached      bool      // the provider has taken an operation for it
	firstRefusal time.Time // before that
	busySlots    int

	receiver        link.Receiver
	greeted, heard  bool // the hello has gone, and the peer's has come
	nextOut, nextIn uint32
	early           map[uint32][]byte // frames by sequence number; not nil while the peer is in nic.gapped
	gapSince        time.Time         // when nextIn became the frame that they wait for

	waiting   fifo.Queue[*transfer] // with more pieces to start
	isBlocked bool                  // it is in nic.blocked
	direct    int                   // pending pieces that use the program's own memory
	exposed   map[uint64]*loan      // by the last word of the key
	exposures uint64                // how many there have been

	err        *fabric.PeerError // set once it is marked failed; nothing more is then started
	giveUp     time.Time         // when a failed peer's direct pieces are left to the provider
	reportable bool              // the engine hears of its failure from this link
}

// A peerState only moves down this list, and may skip states.
type peerState uint8

const (
	unknown peerState = iota
	lookingUp
	nearby    // its frames go by the shm or loopback link, and only one-sided access by this one
	connected // its frames go by this link
	closed    // it has failed, and the link has let go of the engine's buffers
)

// peer returns the record of a rank, which may be new.
func (n *nic) peer(rank int) *peer {
	if p := n.latest; p != nil && p.rank == rank {
		return p
	}
	p := n.peers[rank]
	if p == nil {
		p = &peer{nic: n, rank: rank, nextOut: firstSequence, nextIn: firstSequence}
		n.peers[rank] = p
		if n.broken != nil {
			p.fail(n.broken)
		}
	}
	n.latest = p
	return p
}
