//go:build ugni && linux && cgo

package ugni

import (
	"errors"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/fifo"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	credits = 32 // of each mailbox

	// pollsPerChore keeps the clock and the datagram probe, which may be a
	// system call, off the fast path.
	pollsPerChore = 16
)

// A nic is the rank's [link.Link]. Its fields belong to the goroutine that
// drives the fabric.
//
// Reading the device's queues only records what has happened. The engine hears
// of it afterwards, from Poll, so that closing a connection can read them too.
type nic struct {
	cfg    fabric.Config
	host   link.Host
	tune   tuning
	domain *gni.Domain
	card   card
	broken error // why the device can no longer be used
	closed bool

	peers      map[int]*peer
	all        []*peer
	listener   *gni.Endpoint // takes the offer of any peer
	lookups    lookups
	handshakes []*peer
	mailboxes  mailboxPool

	senders   [gni.Sends]*peer // by slot
	freeSlots []int

	posts     [gni.Posts]post
	freePosts []*post
	refused   fifo.Queue[*post]     // to be posted again
	waiting   fifo.Queue[*transfer] // with more to post
	spare     freelist.List[transfer]
	budget    int // how many more of the program's buffers may be registered

	// What Poll has to act on.
	ready    fifo.Queue[*peer] // whose mailbox may hold frames
	finished fifo.Queue[*transfer]
	failing  fifo.Queue[*peer]

	done fifo.Queue[*fabric.Op] // one-sided Ops, for Progress to report

	untilChores int
	patrol      patrol
	alarm       *alarm.Timer
	active      bool      // something has happened since Arm last looked
	idleSince   time.Time // when Arm last found that
}

func newNIC(cfg fabric.Config, host link.Host, tune tuning) (*nic, error) {
	domain, err := gni.Open(gni.Shape{Credits: credits, MessageSize: headerSize + tune.frame})
	if err != nil {
		return nil, err
	}
	n := &nic{
		cfg: cfg, host: host, tune: tune, domain: domain, peers: map[int]*peer{},
		budget: registrationBudget(domain.Device, cfg.LocalSize), active: true,
	}
	n.lookups.init()
	for slot := range gni.Sends {
		n.freeSlots = append(n.freeSlots, slot)
	}
	if err := n.equip(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// equip takes all that the link cannot do without, before the program's buffers
// compete for registrations.
func (n *nic) equip() (err error) {
	block, err := n.domain.Alloc(gni.Posts*bounceSize + pulseSize)
	if err != nil {
		return err
	}
	for slot := range n.posts {
		at := slot * bounceSize
		n.posts[slot] = post{slot: slot, bounce: block.Bytes[at:][:bounceSize], place: block.Place.Add(at)}
		n.freePosts = append(n.freePosts, &n.posts[slot])
	}
	n.card = newCard(n.domain.Address, block, gni.Posts*bounceSize)
	if err := n.mailboxes.init(n.domain, n.cfg.Size); err != nil {
		return err
	}
	if n.listener, err = n.domain.NewEndpoint(listenerID); err != nil {
		return err
	}
	if err := n.listen(); err != nil {
		return err
	}
	n.alarm, err = alarm.NewTimer(n.host.Wake)
	return err
}

// Poll implements [link.Link].
func (n *nic) Poll() (worked bool) {
	worked = n.harvest()
	if n.untilChores--; (n.untilChores < 0 || len(n.handshakes) > 0) && n.broken == nil {
		n.untilChores = pollsPerChore
		now := time.Now()
		worked = n.shakeHands(now) || worked
		n.makeRound(now)
	}
	worked = n.receive() || worked
	worked = n.reportTransfers() || worked
	worked = n.reportFailures() || worked
	n.launch()
	n.active = n.active || worked
	return worked
}

// harvest reads the device's queues, and calls nothing in the engine.
func (n *nic) harvest() (worked bool) {
	if n.broken != nil {
		return false
	}
	events, err := n.domain.Poll()
	if err != nil {
		n.giveUp(err)
		return false
	}
	for _, c := range events.Completions {
		if c.Post {
			worked = n.posts[c.Slot].transfer.kind != kindPulse || worked
			n.postEnded(c)
		} else {
			n.sendEnded(c)
			worked = true
		}
	}
	for _, id := range events.Senders {
		if p := n.peers[int(id)]; p != nil {
			p.check()
		}
	}
	if events.Overrun {
		for _, p := range n.all {
			p.check()
		}
	}
	return worked
}

// giveUp fails every peer, now and in future, because outstanding operations
// will not be heard of again.
func (n *nic) giveUp(cause error) {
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

// Arm implements [link.Link].
func (n *nic) Arm() bool {
	if n.ready.Len()+n.finished.Len() > 0 {
		return false
	}
	now := time.Now()
	if n.active {
		n.active, n.idleSince = false, now
	}
	n.untilChores = 0
	n.alarm.Set(backOff(now.Sub(n.idleSince)))
	return true
}

// Close implements [link.Link].
func (n *nic) Close() error {
	n.closed = true
	n.lookups.stop()
	if n.alarm != nil {
		n.alarm.Close()
	}
	return n.domain.Close()
}
