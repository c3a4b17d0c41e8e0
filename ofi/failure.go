//go:build ofi && linux && cgo

package ofi

// Providers do not report a death: most go on refusing or holding what is meant for the dead. So
// the liveness Monitor does. A peer then goes in two steps:
//
//  1. It is marked failed, and nothing more is started for it. That calls nobody.
//  2. Poll delivers the frames that it had sent, waits for the provider to let go of the program's
//     memory, closes the peer, and tells the engine.
//
// No transfer can be recalled, and some never end. One that stays silent for a grace period is an
// orphan: it is reported as failed, and its buffer stays pinned and registered until it does end.

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/settings"
)

const (
	grace = time.Second

	// A provider may need several reads of its queue to pass on one frame, and other peers may
	// never let the queue empty. So a drain ends at a run of empty reads, or at a limit.
	drainEmptyReads = 8
	drainReads      = 4096
)

var errClosed = errors.New("the connection to it was closed")

// listen starts the Monitor. Its only message is that the sender has given up on this rank, and why.
func (n *nic) listen(set settings.Settings, oneHost bool) (err error) {
	fail := func(rank int, cause func() error, report bool) {
		n.host.Post(func() {
			if !n.closed {
				p := n.peer(rank)
				p.reportable = p.reportable || report && p.state != nearby
				p.fail(cause())
			}
		})
	}
	n.monitor, err = liveness.Listen(n.cfg.Rank, n.cfg.Size, n.cfg.Secret, func(rank int, reason liveness.Reason) {
		// A rank that closes may have begun to connect, which is nothing to an engine that never knew.
		fail(rank, func() error { return n.monitor.Cause(rank) }, reason == liveness.Died || reason == liveness.Silent)
	})
	if err != nil {
		return err
	}
	n.monitor.OnMessage(func(rank int, why []byte) {
		fail(rank, func() error { return fmt.Errorf("it has given up on this rank, saying: %s", why) }, true)
	})
	if oneHost {
		return nil
	}
	return n.monitor.SpanHosts(set)
}

// closeMonitor returns once the connected peers know that this rank is going, and so send it no more.
func (n *nic) closeMonitor() {
	inOrder := n.closing.Err() == nil
	n.monitor.Close(func(rank int) liveness.Reason {
		switch p := n.peers[rank]; {
		case inOrder:
			return liveness.Left
		case p != nil && p.state == connected:
			return liveness.Abandoned // which the Monitor takes to each such peer itself
		}
		return liveness.Quit
	})
}

// fail marks the peer failed, unless it is already, for Poll to report.
func (p *peer) fail(cause error) {
	if p.err == nil {
		p.err, p.giveUp = &fabric.PeerError{Rank: p.rank, Err: cause}, time.Now().Add(grace)
		p.nic.failing.Push(p)
		p.nic.sleeper.reset()
	}
}

// failEndpoint fails every peer, now and in future.
func (n *nic) failEndpoint(cause error) {
	n.broken = cause
	for _, p := range n.peers {
		p.fail(cause)
	}
}

// Abandon implements [link.Accessor]. A connected peer that is closing still needs this rank's bye,
// and serves accesses until it has that.
func (n *nic) Abandon(rank int) {
	if p := n.peers[rank]; p != nil && p.state != connected {
		p.fail(errClosed)
	}
}

// holdsBuffers reports whether to wait for the provider to let go of a failed peer's buffers.
func (p *peer) holdsBuffers() bool { return p.direct > 0 && time.Now().Before(p.giveUp) }

// extendGrace notes that the provider is still ending the pieces of a peer, which may have failed.
func (p *peer) extendGrace() {
	if p.err != nil {
		p.giveUp = time.Now().Add(grace)
	}
}

// reportFailures closes the peers that are marked failed.
func (n *nic) reportFailures() (worked bool) {
	for range n.failing.Len() {
		p := n.failing.Pop()
		if p.state == closed {
			continue
		}
		if p.holdsBuffers() {
			n.failing.Push(p)
			continue
		}
		n.drain()
		p.Close()
		if p.reportable {
			n.host.Failed(p.rank, p.err.Err)
		}
		worked = true
	}
	return worked
}

// drain delivers the frames that have reached this host.
func (n *nic) drain() {
	for reads, empty := 0, 0; reads < drainReads && empty < drainEmptyReads; reads++ {
		empty++
		if n.readQueue() {
			empty = 0
		}
		for n.receive() {
		}
	}
}

// Close implements [link.Conn].
func (p *peer) Close() {
	n := p.nic
	if p.state == closed || n.closed {
		return
	}
	p.fail(errClosed)
	for p.holdsBuffers() && n.broken == nil {
		n.readQueue()
	}
	if p.state != nearby {
		n.monitor.Send(p.rank, []byte(p.err.Err.Error())) // it may be alive, and waiting for this rank
	}
	p.state = closed
	clear(p.early)
	n.slots.busy -= p.busySlots
	p.revokeExposed()
	p.abandonTransfers()
}
