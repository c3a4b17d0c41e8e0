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
	err   error // a *fabric.PeerError once the peer has failed; nothing more is then sent or posted

	onNode      bool // its frames go through shared memory; known once its address is
	wantsFrames bool // the engine has asked for a connection to it
	abandoned   bool // the engine knew first that it has gone

	address  address
	ep       *gni.Endpoint
	receiver link.Receiver
	handshake

	sends    int  // frames that the device has not finished with
	readable bool // it is in nic.readable

	held    fifo.Queue[*transfer] // transfers that wait for the connection
	direct  int                   // posts that use the program's own memory
	exposed map[link.Key]*lease   // a list for each key

	heard            bool // a frame has come since the last keepalive check
	readingHeartbeat bool
}

type peerState uint8

const (
	unknown peerState = iota // its address has not come
	connecting
	connected
	bound   // it is on this node, so it has an endpoint for one-sided access and no mailbox
	corrupt // its mailbox is read no further
	closed
)

func (p *peer) takesPosts() bool { return p.state == connected || p.state == bound }

// peer returns the record of a rank, which it makes if there is none.
func (n *nic) peer(id int) *peer {
	if p := n.peers[id]; p != nil {
		return p
	}
	return n.newPeer(id)
}

func (n *nic) newPeer(id int) *peer {
	p := &peer{nic: n, id: id}
	n.peers[id] = p
	n.all = append(n.all, p)
	return p
}

// fail marks the peer failed, unless it is already, for Poll to report.
func (p *peer) fail(cause error) {
	if p.err == nil {
		p.err = &fabric.PeerError{Rank: p.id, Err: cause}
		p.nic.failing.Push(p)
		p.nic.backoff.Reset()
	}
}

// reportFailures tells the engine of each failed peer, after delivering the frames that
// the peer had sent. It waits until the device has let go of the program's memory.
func (n *nic) reportFailures() (worked bool) {
	for range n.failing.Len() {
		p := n.failing.Pop()
		if p.direct > 0 {
			n.failing.Push(p)
			continue
		}
		for p.state == connected && p.deliver() {
		}
		if p.state == closed {
			continue
		}
		p.Close()
		worked = true
		switch {
		case p.abandoned:
		case p.onNode:
			n.failedOnNode.Push(p)
		default:
			p.reportFailure()
		}
	}
	return worked
}

func (p *peer) reportFailure() { p.nic.host.Failed(p.id, errors.Unwrap(p.err)) }

// Close implements [link.Conn]. The peer finds out when it reads the cleared heartbeat.
func (p *peer) Close() {
	if p.state == closed || p.nic.closed {
		return
	}
	n := p.nic
	p.state = closed
	p.fail(errClosed)
	clear(p.ours.heartbeat) // before any buffer is withdrawn: see confirmFetch
	if p.ep != nil {
		p.ep.CancelDatagram()
	}
	for key := range p.exposed {
		for p.exposed[key] != nil {
			p.Withdraw(key)
		}
	}
	n.abandonTransfers(p)

	// A post cannot be recalled, but the device ends it without the peer's help.
	for start := time.Now(); p.direct > 0; {
		n.readQueues()
		if time.Since(start) > gni.DrainTimeout {
			n.failDevice(fmt.Errorf("the device did not end a transfer within %v", gni.DrainTimeout))
		}
	}
}
