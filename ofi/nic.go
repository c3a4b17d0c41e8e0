//go:build ofi && linux && cgo

package ofi

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/regcache"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/ofi/internal/libfabric"
)

// pollsPerUnusedRead spaces the reads of the completion queue while the link is not in use.
// A read may be a system call, which would slow a job that shares memory throughout.
const pollsPerUnusedRead = 256

// A nic is the rank's [link.Link] and [link.Accessor]. Its fields belong to the goroutine that
// drives the fabric.
//
// readQueue only records what the provider has done, and Poll tells the engine afterwards. So a
// connection's Close, which the engine calls, can read the queue without calling back into it.
type nic struct {
	cfg     fabric.Config
	set     settings.Settings
	host    link.Host
	ep      *libfabric.Endpoint
	contact contact
	node    *node.Node
	monitor *liveness.Monitor
	lookups scaffold.Lookups

	peers  map[int]*peer
	latest *peer // the last that was looked up, which may be nil

	slots         slotPool
	registrations *regcache.Cache[libfabric.Region]
	windows       map[link.Key]window
	spare         freelist.List[transfer]
	spareLoans    freelist.List[loan]

	// What Poll has to act on.
	arrived  fifo.Queue[libfabric.Completion] // frames
	finished fifo.Queue[*transfer]
	blocked  fifo.Queue[*peer] // with transfers that wait
	gapped   fifo.Queue[*peer] // with frames that have overtaken another
	failing  fifo.Queue[*peer]

	inUse     bool // some peer does not share memory with this rank, or there is one-sided access
	untilRead int  // polls, while it is not in use
	refused   bool // the provider has refused an operation since the last poll
	sleeper   sleeper

	broken  error           // why the endpoint can no longer be used
	closing context.Context // of the fabric's Close, once that has begun
	closed  bool
}

func newNIC(cfg fabric.Config, set settings.Settings, host link.Host, oneHost bool) (*nic, error) {
	ep, err := libfabric.Open(libfabric.Config{
		Rank: cfg.Rank, Ranks: cfg.Size, OneHost: oneHost, Secret: cfg.Secret, SlotSize: slotSize, Operations: maxBusySlots,
	})
	if err != nil {
		return nil, err
	}
	n := &nic{
		cfg: cfg, set: set, host: host, ep: ep, contact: contact{rand.Uint64(), ep.Name},
		peers: map[int]*peer{}, windows: map[link.Key]window{},
		inUse: !oneHost || !set.Shm && cfg.Size > 1,
	}
	n.lookups.Init()
	n.registrations = newRegistrations(ep, set, host)
	// The first slots are taken before the program's buffers compete for locked memory.
	if err := errors.Join(n.slots.grow(ep), n.sleeper.init(ep, host.Wake)); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Poll implements [link.Link].
func (n *nic) Poll() (worked bool) {
	if !n.inUse && n.failing.Len() == 0 {
		n.untilRead--
		if n.untilRead > 0 {
			return false
		}
		n.untilRead = pollsPerUnusedRead
	}
	n.refused = false
	n.sleeper.notePoll()
	if n.arrived.Len() == 0 {
		worked = n.readQueue()
	}
	worked = n.receive() || worked
	if n.finished.Len()+n.blocked.Len()+n.gapped.Len()+n.failing.Len() > 0 {
		n.checkGaps()
		worked = n.reportFailures() || worked
		worked = n.reportTransfers() || worked
		worked = n.postBlocked() || worked
	}
	if worked {
		n.sleeper.reset()
		n.untilRead = 0
	}
	return worked
}

// readQueue reads the completion queue once, and calls nothing in the engine.
func (n *nic) readQueue() (worked bool) {
	if n.broken != nil {
		return false
	}
	completions, err := n.ep.Poll()
	if err != nil {
		n.failEndpoint(err)
		return true
	}
	for _, c := range completions {
		switch {
		case c.Received && c.Err == nil:
			n.arrived.Push(c)
		case c.Received, c.Slot == nil:
			// Neither names a peer. The usual cause is a death, which the Monitor reports.
			n.cfg.Logger.Debug("libfabric has reported an error", "error", c.Err)
			if c.Received {
				n.ep.Repost(c.Slot)
			}
		default:
			n.onCompletion(n.slots.of(c.Slot), c.Err)
		}
	}
	return len(completions) > 0
}

// Close implements [link.Link].
func (n *nic) Close() error {
	n.closed = true
	n.sleeper.close()
	if n.monitor != nil {
		n.closeMonitor()
	}
	err := n.ep.Close(n.registrations.Close)

	for _, p := range n.peers {
		for _, e := range p.exposed {
			e.pin.Release()
		}
		for p.waiting.Len() > 0 {
			p.waiting.Pop().loan.pin.Release()
		}
	}
	for _, s := range n.slots.all {
		if s.transfer != nil {
			s.transfer.loan.pin.Release()
		}
	}
	return err
}
