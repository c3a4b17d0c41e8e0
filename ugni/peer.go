//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

var errClosed = errors.New("the connection to it was closed")

// A peer is all that the link knows of one rank, which may be this one. Once
// connected, it is the engine's [link.Conn] and [link.Getter].
type peer struct {
	nic   *nic
	id    int
	state peerState
	err   *fabric.PeerError // once set, nothing more is sent or posted

	card     card
	ep       *gni.Endpoint
	receiver link.Receiver
	handshake

	sends int  // frames that the device has not finished with
	ready bool // it is in nic.ready

	held    fifo.Queue[*transfer] // wait for the connection
	direct  int                   // posts that use the program's own memory
	exposed map[link.Key]*gni.Memory
	epochs  epochs

	heard   bool // a frame has come since the patrol's last visit
	pulsing bool // its pulse is being read
}

type peerState uint8

const (
	unknown peerState = iota // its card has not come
	connecting
	connected
	garbled // its mailbox is read no further
	closed
)

func (n *nic) newPeer(id int) *peer {
	p := &peer{nic: n, id: id}
	n.peers[id] = p
	n.all = append(n.all, p)
	return p
}

// fail records the first cause, for Poll to report.
func (p *peer) fail(cause error) {
	if p.err == nil {
		p.err = &fabric.PeerError{Rank: p.id, Err: cause}
		p.nic.failing.Push(p)
		p.nic.active = true
	}
}

// reportFailures tells the engine of each failed peer, after the frames that it
// had sent, and once the device has let go of the program's memory.
func (n *nic) reportFailures() (worked bool) {
	for range n.failing.Len() {
		p := n.failing.Pop()
		if p.direct > 0 {
			n.failing.Push(p)
			continue
		}
		for p.state == connected && p.deliver() {
		}
		if p.state != closed {
			p.Close()
			n.host.Failed(p.id, p.err.Err)
			worked = true
		}
	}
	return worked
}

// Close implements [link.Conn]. The peer finds out from the pulse.
func (p *peer) Close() {
	if p.state == closed || p.nic.closed {
		return
	}
	n := p.nic
	p.state = closed
	p.fail(errClosed)
	clear(p.ours.pulse)
	if p.ep != nil {
		p.ep.CancelDatagram()
	}
	for key := range p.exposed {
		p.Withdraw(key)
	}
	n.abandonTransfers(p)

	// A post cannot be recalled, but the device ends it without the peer's help.
	for start := time.Now(); p.direct > 0; {
		if n.harvest(); time.Since(start) > gni.DrainTimeout {
			n.giveUp(fmt.Errorf("the device did not end a transfer within %v", gni.DrainTimeout))
		}
	}
}
