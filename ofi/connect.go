//go:build ofi && linux && cgo

package ofi

// Connecting. The endpoint has no connections, so a rank needs only a peer's contact. The first
// of a pair to need the other fetches that from the launcher, and has the Monitor watch the pair.
// Each rank's first frame is a hello, which holds its own contact:
//
//	first                  second
//	watch             →
//	hello, frames...  →
//	                  ←    hello, frames...
//
// So the second needs nothing from the launcher, which may not answer it during a barrier.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// connect is how the engine asks for a connection.
func (n *nic) connect(rank int) {
	if rank == n.cfg.Rank {
		n.node.ConnectSelf()
		return
	}
	p := n.peer(rank)
	p.reportable = true
	if p.state == closed {
		n.host.Failed(rank, p.err.Err)
		return
	}
	p.lookUp()
}

// lookUp starts to find the way to the peer, unless that is under way or known.
func (p *peer) lookUp() {
	n := p.nic
	if p.state != unknown {
		return
	}
	if p.rank == n.cfg.Rank {
		p.state, p.contact = nearby, n.contact
		return
	}
	p.state = lookingUp
	n.lookups.Go(func(ctx context.Context) {
		a, err := n.fetchAddress(ctx, p.rank)
		isNearby := err == nil && n.node.Reaches(a.node)
		if isNearby {
			n.node.Connect(p.rank, a.node)
		} else if err == nil {
			err = n.monitor.Watch(ctx, p.rank, a.liveness)
		}
		n.host.Post(func() {
			switch {
			case ctx.Err() != nil || p.state != lookingUp: // this rank is closing, or the peer's hello came first
			case err != nil:
				p.fail(err)
			case isNearby:
				p.state, p.contact, p.reportable = nearby, a.contact, false
			default:
				p.open(a.contact)
			}
		})
	})
}

// open announces the connection to the engine.
func (p *peer) open(c contact) {
	p.contact, p.reportable = c, true
	if p.insert() {
		p.state = connected
		p.receiver = p.nic.host.Connected(p.rank, p)
	}
}

// insert tells the provider of the peer, once. It reports false if that has failed the peer.
func (p *peer) insert() bool {
	if !p.inserted {
		var err error
		if p.address, err = p.nic.ep.Insert(p.contact.name); err != nil {
			p.fail(err)
			return false
		}
		p.inserted, p.nic.inUse = true, true
	}
	return true
}

// greet sends the hello, and reports whether it has gone.
func (p *peer) greet() bool {
	p.greeted = p.sendFrame(link.Header{}, p.nic.contact.encode())
	return p.greeted
}

// onHello takes a peer's first frame.
func (p *peer) onHello(payload []byte) {
	c, err := decodeContact(slices.Clone(payload))
	switch {
	case err != nil:
		p.fail(fmt.Errorf("protocol error: it sent %w", err))
	case p.state == nearby:
		p.fail(errors.New("protocol error: it sent a frame through libfabric, though it shares memory with this rank"))
	case p.state != connected:
		p.open(c)
	}
}

// onRefusal notes that the provider has not taken an operation for the peer. It refuses all while
// it connects, and goes on doing so if it cannot.
func (p *peer) onRefusal() {
	n := p.nic
	n.refused = true
	switch {
	case p.reached:
	case p.firstRefusal.IsZero():
		p.firstRefusal = time.Now()
	case time.Since(p.firstRefusal) > n.set.ConnectTimeout:
		p.fail(fmt.Errorf("provider %s has not reached it from domain %s within WEFT_CONNECT_TIMEOUT", n.ep.Provider, n.ep.Domain))
	}
}
