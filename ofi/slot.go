//go:build ofi && linux && cgo

package ofi

import (
	"errors"

	"github.com/weft-hpc/weft/ofi/internal/libfabric"
)

const (
	slotSize     = frameSize + 64 // room for a frame's header, in whole cache lines
	slotsPerGrow = 32

	// A peer that is not reading holds only its share of the slots, and its transfers leave
	// half of that to its frames.
	maxBusySlots     = 1024
	maxFrameSlots    = 128
	maxTransferSlots = maxFrameSlots / 2
)

// A slot is the record of one operation of the provider, other than a receive.
type slot struct {
	*libfabric.Slot
	peer     *peer     // nil while the slot has no operation
	transfer *transfer // nil for a frame
	copyTo   []byte    // where the slot's bytes belong, once it has succeeded
}

// A slotPool grows as slots are needed. A provider may never complete an operation on a dead
// peer, and the pool then does without that slot.
type slotPool struct {
	all  []*slot // in order of their IDs, which are consecutive
	free []*slot
	busy int // with operations on peers that are not closed
}

func (pool *slotPool) grow(ep *libfabric.Endpoint) error {
	made, err := ep.NewSlots(slotsPerGrow)
	for _, s := range made {
		record := &slot{Slot: s}
		pool.all, pool.free = append(pool.all, record), append(pool.free, record)
	}
	return err
}

func (pool *slotPool) of(s *libfabric.Slot) *slot { return pool.all[s.ID-pool.all[0].ID] }

// nextSlot returns a free slot, or nil if the peer must wait for one. The slot stays free
// until occupy.
func (p *peer) nextSlot(share int) *slot {
	if !p.reached {
		// While rxm connects, it also closes the connections of peers that have gone. It crashes
		// if a message from one of them is still in its queue.
		for reads := 0; reads < drainReads && p.nic.readQueue(); {
			reads++
		}
	}
	pool := &p.nic.slots
	if p.busySlots >= share || pool.busy >= maxBusySlots {
		return nil
	}
	if len(pool.free) == 0 {
		if err := pool.grow(p.nic.ep); err != nil {
			if pool.busy == 0 { // none will come back
				p.fail(err)
			}
			return nil
		}
	}
	return pool.free[len(pool.free)-1]
}

// accepted takes the result of a call that starts an operation on the peer, and reports whether
// the provider has taken it.
func (p *peer) accepted(err error) bool {
	switch {
	case err == nil:
		p.reached = true
		p.nic.sleeper.reset()
	case errors.Is(err, libfabric.ErrAgain):
		p.onRefusal()
	default:
		p.fail(err)
	}
	return err == nil
}

// occupy records that the provider has the slot that nextSlot returned.
func (p *peer) occupy(s *slot) {
	pool := &p.nic.slots
	pool.free = pool.free[:len(pool.free)-1]
	pool.busy++
	p.busySlots++
	s.peer = p
}

// onCompletion frees a slot. An error fails the peer: the provider has made its own retries, and
// may have lost frames with its connection. efa may report an error once for each packet of the
// operation, so that slot is never used again.
func (n *nic) onCompletion(s *slot, err error) {
	p := s.peer
	if p == nil { // the error has been reported before
		return
	}
	if err != nil {
		p.fail(err)
	}
	p.busySlots--
	if p.state != closed {
		n.slots.busy--
	}
	if s.transfer != nil {
		s.transfer.endPiece(s, err)
	}
	s.peer, s.transfer, s.copyTo = nil, nil, nil
	if err == nil {
		n.slots.free = append(n.slots.free, s)
	}
}
