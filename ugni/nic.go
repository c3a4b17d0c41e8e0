//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/regcache"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	credits = 32 // of each mailbox

	// pollsPerHousekeeping keeps the clock and the datagram probe, which may be a
	// system call, off the fast path.
	pollsPerHousekeeping = 16
)

// A nic is the rank's [link.Link] and [link.Accessor]. Its fields belong to the goroutine
// that drives the fabric.
//
// readQueues only records what the device has done, and Poll tells the engine afterwards. So a
// connection's Close, which the engine calls, can read the queues without calling back into it.
type nic struct {
	cfg     fabric.Config
	host    link.Host
	node    *node.Node
	tune    tuning
	domain  *gni.Domain
	address address
	broken  error // why the device can no longer be used
	closed  bool

	peers      map[int]*peer
	all        []*peer       // the same, in the order in which they were made
	listener   *gni.Endpoint // takes the connect request of any peer
	lookups    scaffold.Lookups
	handshakes []*peer
	mailboxes  mailboxPool

	senders   [gni.Sends]*peer // by slot
	freeSlots []int

	posts     [gni.Posts]post
	freePosts []*post
	refused   fifo.Queue[*post]     // to be posted again
	waiting   fifo.Queue[*transfer] // with more to post
	spare     freelist.List[transfer]
	registry  registry
	regions   map[link.Key]*regcache.Entry[*gni.Memory] // that Alloc has made

	// What Poll has to act on.
	readable fifo.Queue[*peer] // whose mailbox may hold frames
	finished fifo.Queue[*transfer]
	failing  fifo.Queue[*peer]

	// What Progress has to report.
	failedOnNode fifo.Queue[*peer]

	untilHousekeeping int
	keepalive         keepalive

	alarm   *alarm.Timer
	backoff scaffold.Backoff
	starved bool // a Send has lacked a credit since the last Arm
}

func newNIC(cfg fabric.Config, host link.Host, local *node.Node, tune tuning) (*nic, error) {
	domain, err := gni.Open(gni.MailboxConfig{Credits: credits, MessageSize: headerSize + tune.frame})
	if err != nil {
		return nil, err
	}
	n := &nic{
		cfg: cfg, host: host, node: local, tune: tune, domain: domain, peers: map[int]*peer{},
		regions: map[link.Key]*regcache.Entry[*gni.Memory]{},
		backoff: scaffold.Backoff{Divisor: sleepDivisor, Longest: longestSleep},
	}
	n.lookups.Init()
	n.registry.init(domain, cfg.LocalSize, tune.cacheSize, host.Post)
	for slot := range gni.Sends {
		n.freeSlots = append(n.freeSlots, slot)
	}
	if err := n.allocate(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// allocate takes all that the link cannot do without, before the program's buffers
// compete for registrations.
func (n *nic) allocate() (err error) {
	const (
		heartbeatOffset = gni.Posts * bounceSize
		scratchOffset   = heartbeatOffset + heartbeatSize
	)
	block, err := n.domain.Alloc(scratchOffset + gni.GetAlignment)
	if err != nil {
		return err
	}
	for slot := range n.posts {
		at := slot * bounceSize
		n.posts[slot] = post{slot: slot, bounce: block.Bytes[at:][:bounceSize], place: block.Place.Add(at)}
		n.freePosts = append(n.freePosts, &n.posts[slot])
	}
	n.address = newAddress(n.domain.Address, block, heartbeatOffset)
	n.address.Node = n.node.Address()
	allocBlock := func(size int) (*gni.Memory, error) { return n.registry.allocate(n.domain.AllocMailboxes, size) }
	if err := n.mailboxes.init(n.domain, allocBlock, n.cfg.Size); err != nil {
		return err
	}
	if n.listener, err = n.domain.NewEndpoint(listenerID); err != nil {
		return err
	}
	if err := n.listen(); err != nil {
		return err
	}
	if n.alarm, err = alarm.NewTimer(n.host.Wake); err != nil {
		return err
	}
	return n.domain.StartWaiters(n.host.Wake, block.Place.Add(scratchOffset))
}

// Poll implements [link.Link].
func (n *nic) Poll() (worked bool) {
	worked = n.readQueues()
	n.untilHousekeeping--
	if (n.untilHousekeeping < 0 || len(n.handshakes) > 0) && n.broken == nil {
		n.untilHousekeeping = pollsPerHousekeeping
		now := time.Now()
		worked = n.advanceHandshakes(now) || worked
		n.checkPeers(now)
	}
	worked = n.receive() || worked
	worked = n.reportTransfers() || worked
	worked = n.reportFailures() || worked
	n.postWaiting()
	if worked {
		n.backoff.Reset()
	}
	return worked
}

// readQueues reads the device's queues, and calls nothing in the engine.
func (n *nic) readQueues() (worked bool) {
	if n.broken != nil {
		return false
	}
	events, err := n.domain.Poll()
	if err != nil {
		n.failDevice(err)
		return false
	}
	for _, c := range events.Completions {
		if c.Post {
			worked = n.posts[c.Slot].transfer.kind != kindHeartbeat || worked
			n.postEnded(c)
		} else {
			n.sendEnded(c)
			worked = true
		}
	}
	for _, id := range events.Senders {
		if p := n.peers[int(id)]; p != nil {
			p.markReadable()
		}
	}
	if events.Overrun {
		for _, p := range n.all {
			p.markReadable()
		}
	}
	return worked
}

// failDevice fails every peer, now and in future, because outstanding operations
// will not be heard of again.
func (n *nic) failDevice(cause error) {
	if n.broken != nil {
		return
	}
	n.broken = cause
	for _, p := range n.all {
		p.fail(cause)
	}
	n.refused = fifo.Queue[*post]{}
	for i := range n.posts {
		if q := &n.posts[i]; q.transfer != nil {
			n.retire(q, q.transfer.peer.err)
		}
	}
}

// Close implements [link.Link].
func (n *nic) Close() error {
	n.closed = true
	n.lookups.Stop()
	if n.alarm != nil {
		n.alarm.Close()
	}
	for _, p := range n.all {
		if len(p.exposed) > 0 {
			clear(p.ours.heartbeat) // before the domain deregisters the buffers: see confirmFetch
		}
	}
	err := n.domain.Close()
	n.registry.close()
	return err
}
