//go:build ugni && linux && cgo

package ugni

// Connecting. A datagram is a swap, and every rank keeps an empty one posted for
// any caller. Each side sends one offer, when it first needs the other or first
// hears from it:
//
//	offer  →
//	       ←  offer
//
// An offer meets the empty datagram or the peer's own offer, and it does not
// matter which. A side is connected once its offer is taken and it has the
// peer's. The peer may get there first, and send at once.

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

// listenerID is no rank, and the other endpoints have their peer's rank as id.
const listenerID = fabric.MaxRanks

// An offer says where to send frames.
type offer struct {
	To      uint64 // the recipient's nonce
	Rank    uint32
	Card    card // whose pulse is the connection's own
	Mailbox gni.Mailbox
}

// handshake is the part of a peer that connecting uses.
type handshake struct {
	deadline time.Time
	ours     mailbox
	theirs   gni.Mailbox
	taken    bool // the peer has our offer
	answered bool // we have the peer's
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
		n.beginHandshake(p, n.card)
	default:
		n.lookUp(p)
	}
	return p
}

func (n *nic) beginHandshake(p *peer, c card) {
	p.state, p.card, p.deadline = connecting, c, time.Now().Add(n.tune.connectTimeout)
	n.handshakes = append(n.handshakes, p)
	n.active = true
}

// listen posts the empty datagram, or leaves that for the next time.
func (n *nic) listen() error {
	if !n.listener.Posted() {
		if err := n.listener.PostDatagram(nil); !gni.Scarce(err) {
			return err
		}
	}
	return nil
}

// shakeHands takes in datagrams, and moves every handshake on.
func (n *nic) shakeHands(now time.Time) (worked bool) {
	for g, ok := n.domain.NextDatagram(); ok; g, ok = n.domain.NextDatagram() {
		if !g.Exchanged {
			continue // it is posted again below
		}
		if g.Endpoint != listenerID {
			n.peers[int(g.Endpoint)].taken = true
		}
		n.takeOffer(g.Data)
		worked = true
	}
	if err := n.listen(); err != nil {
		n.giveUp(err)
	}
	n.handshakes = slices.DeleteFunc(n.handshakes, func(p *peer) bool {
		if p.err != nil {
			return true
		}
		switch err := p.advanceHandshake(); {
		case p.state == connected:
			worked = true
		case err != nil && (!gni.Scarce(err) || now.After(p.deadline)):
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

// takeOffer ignores an empty datagram, and one meant for an earlier holder of
// this address.
func (n *nic) takeOffer(data []byte) {
	o, err := decode[offer](data)
	if err != nil || o.To != n.card.Nonce || int(o.Rank) >= n.cfg.Size {
		return
	}
	p := n.peers[int(o.Rank)]
	if p == nil {
		p = n.newPeer(int(o.Rank))
	}
	if p.state == unknown {
		n.beginHandshake(p, o.Card)
	}
	p.card, p.theirs, p.answered = o.Card, o.Mailbox, true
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
		// A rank fits in an event, as an instance id would not.
		if err := p.ep.Bind(p.card.Address, uint32(n.cfg.Rank)); err != nil {
			return err
		}
	}
	if p.ours.pulse == nil {
		if p.ours, err = n.mailboxes.take(n.card.Nonce); err != nil {
			return err
		}
	}
	if p.id == n.cfg.Rank {
		p.theirs, p.taken, p.answered = p.ours.Mailbox, true, true
	}
	if !p.taken && !p.ep.Posted() {
		o := offer{To: p.card.Nonce, Rank: uint32(n.cfg.Rank), Card: n.card, Mailbox: p.ours.Mailbox}
		o.Card.Pulse = p.ours.pulsePlace()
		return p.ep.PostDatagram(encode(o))
	}
	if !p.taken || !p.answered {
		return nil
	}
	if err := p.ep.OpenMailbox(p.ours.Mailbox, p.theirs); err != nil {
		return err
	}
	p.state = connected
	p.receiver = n.host.Connected(p.id, p)
	p.check() // for the frames whose events came before now
	for p.held.Len() > 0 {
		n.waiting.Push(p.held.Pop())
	}
	return nil
}
