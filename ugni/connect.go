//go:build ugni && linux && cgo

package ugni

// Connecting. A uGNI datagram is a swap: each side posts one, and gets the other's. Every rank
// keeps an empty one posted for any caller. Each side sends one connect request, when it first
// needs the other or first hears from it:
//
//	request  →
//	         ←  request
//
// A request is swapped for the empty datagram or for the peer's own request, and it does not
// matter which. A side is connected once the peer has its request and it has the peer's. The
// peer may get there first, and send frames at once.
//
// Ranks that share memory swap no datagram: see node.go.

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

// listenerID is the id of the endpoint that listens. Every other endpoint has its peer's rank.
const listenerID = fabric.MaxRanks

// A connectRequest tells its recipient where to send frames.
type connectRequest struct {
	To      uint64 // the recipient's nonce
	Rank    uint32
	From    address // with the heartbeat of this connection, and not of the rank
	Mailbox gni.Mailbox
}

// handshake is the part of a peer that connecting uses.
type handshake struct {
	deadline        time.Time
	ours            mailbox
	theirs          gni.Mailbox
	requestSent     bool // the peer has our request
	requestReceived bool // we have the peer's
}

// connect returns a peer, which may not be connected yet or may have failed.
func (n *nic) connect(id int) *peer {
	if p := n.peers[id]; p != nil {
		return p
	}
	p := n.newPeer(id)
	switch {
	case n.broken != nil:
		p.fail(n.broken)
	case id == n.cfg.Rank:
		n.beginHandshake(p, n.address)
	default:
		n.lookUp(p)
	}
	return p
}

func (n *nic) beginHandshake(p *peer, a address) {
	p.state, p.address, p.deadline = connecting, a, time.Now().Add(n.tune.connectTimeout)
	n.handshakes = append(n.handshakes, p)
	n.backoff.Reset()
	p.onNode = n.node.Reaches(a.Node)
	if p.onNode && p.wantsFrames {
		p.connectOnNode()
	}
}

// listen posts the empty datagram. If the library is out of resources, the next call tries again.
func (n *nic) listen() error {
	if !n.listener.Posted() {
		if err := n.listener.PostDatagram(nil); !gni.OutOfResources(err) {
			return err
		}
	}
	return nil
}

// advanceHandshakes takes in datagrams, and moves every handshake on.
func (n *nic) advanceHandshakes(now time.Time) (worked bool) {
	for g, ok := n.domain.NextDatagram(); ok; g, ok = n.domain.NextDatagram() {
		if !g.Exchanged {
			continue // listen or advanceHandshake posts the datagram again, below
		}
		if g.Endpoint != listenerID {
			n.peers[int(g.Endpoint)].requestSent = true
		}
		n.onConnectRequest(g.Data)
		worked = true
	}
	if err := n.listen(); err != nil {
		n.failDevice(err)
	}
	n.handshakes = slices.DeleteFunc(n.handshakes, func(p *peer) bool {
		if p.err != nil {
			return true
		}
		err := p.advanceHandshake()
		switch {
		case p.takesPosts():
			worked = true
		case err != nil && (!gni.OutOfResources(err) || now.After(p.deadline)):
			p.fail(fmt.Errorf("connecting: %w", err))
		case now.After(p.deadline):
			p.fail(fmt.Errorf("it did not answer within %v (WEFT_CONNECT_TIMEOUT)", n.tune.connectTimeout))
		default:
			return false
		}
		return true
	})
	return worked
}

// onConnectRequest ignores an empty datagram, and one meant for an earlier holder of
// this address.
func (n *nic) onConnectRequest(data []byte) {
	req, err := decode[connectRequest](data)
	if err != nil || req.To != n.address.Nonce || int(req.Rank) >= n.cfg.Size {
		return
	}
	p := n.peer(int(req.Rank))
	if p.state == unknown {
		n.beginHandshake(p, req.From)
	}
	p.address, p.theirs, p.requestReceived = req.From, req.Mailbox, true
}

// advanceHandshake does as many steps as it can, and may be called again after
// any that fails.
func (p *peer) advanceHandshake() (err error) {
	n := p.nic
	if p.ep == nil {
		if p.ep, err = n.domain.NewEndpoint(uint32(p.id)); err != nil {
			return err
		}
	}
	if !p.ep.Bound() {
		// The peer's events name this rank by its rank, since an instance id is too long for them.
		if err := p.ep.Bind(p.address.Domain, uint32(n.cfg.Rank)); err != nil {
			return err
		}
	}
	if p.onNode {
		p.state = bound
		p.startHeld()
		return nil
	}
	if p.ours.heartbeat == nil {
		if p.ours, err = n.mailboxes.take(n.address.Nonce); err != nil {
			return err
		}
	}
	if p.id == n.cfg.Rank {
		p.theirs, p.requestSent, p.requestReceived = p.ours.Mailbox, true, true
	}
	if !p.requestSent && !p.ep.Posted() {
		req := connectRequest{To: p.address.Nonce, Rank: uint32(n.cfg.Rank), From: n.address, Mailbox: p.ours.Mailbox}
		req.From.Heartbeat = p.ours.heartbeatPlace()
		return p.ep.PostDatagram(encode(req))
	}
	if !p.requestSent || !p.requestReceived {
		return nil
	}
	if err := p.ep.OpenMailbox(p.ours.Mailbox, p.theirs); err != nil {
		return err
	}
	p.state = connected
	n.keepalive.needed = true
	p.receiver = n.host.Connected(p.id, p)
	p.markReadable() // for the frames whose events came before now
	p.startHeld()
	return nil
}

// startHeld queues the transfers that were waiting for the handshake.
func (p *peer) startHeld() {
	for p.held.Len() > 0 {
		p.nic.waiting.Push(p.held.Pop())
	}
}
