//go:build ofi && linux && cgo

package ofi

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/ofi/internal/libfabric"
)

// maxPiece keeps one operation short against the grace period of a failed peer.
const maxPiece = 16 << 20

// A transfer is one access to a peer's memory: the engine's fetch of a message, or a put, a get or
// an atomic. It is cut into pieces, which may end in any order. A direct transfer's pieces use the
// program's buffer, and any other's are copied through their slots.
type transfer struct {
	link.Access        // whose Done is nil for a fetch
	id          uint64 // of a fetch
	peer        *peer

	isDirect bool
	loan     loan // of Buf, if it is direct

	started int   // bytes that have been given to pieces
	pieces  int   // that have not ended
	err     error // a *fabric.PeerError
	stage   transferStage
}

type transferStage uint8

const (
	running  transferStage = iota
	finished               // it is in nic.finished
	reported               // it is an orphan, unless it has no piece left
)

// Native implements [link.Accessor].
func (n *nic) Native(kind fabric.AtomicKind, width int) bool { return n.ep.HasAtomic(kind, width) }

// Start implements [link.Accessor].
func (n *nic) Start(a *link.Access) (copied bool) {
	p := n.peer(a.Peer)
	p.lookUp()
	t := p.start(*a, 0)
	return t.Kind == link.Put && !t.isDirect && t.started == len(t.Buf) && t.err == nil
}

// Get implements [link.Getter]. It needs no registration.
func (p *peer) Get(id uint64, dst []byte, key link.Key) bool {
	p.start(link.Access{Kind: link.Get, Key: key, Buf: dst}, id)
	return true
}

// start starts as much of an access as can go now.
func (p *peer) start(a link.Access, id uint64) *transfer {
	t := p.nic.spare.Get()
	*t = transfer{Access: a, id: id, peer: p, loan: t.loan} // a loan keeps its memory for the next pin
	p.nic.inUse = true
	if p.state == closed {
		t.abandon()
		return t
	}
	p.waiting.Push(t)
	p.postWaiting()
	return t
}

// postBlocked tries again for each peer whose transfers wait.
func (n *nic) postBlocked() (worked bool) {
	for range n.blocked.Len() {
		p := n.blocked.Pop()
		p.isBlocked = false
		worked = p.postWaiting() || worked
	}
	return worked
}

// postWaiting gives the provider what it will take. Transfers get one piece each in turn, so that
// a huge one holds up no other.
func (p *peer) postWaiting() (worked bool) {
	hasContact := p.state == nearby || p.state == connected
	for p.waiting.Len() > 0 && hasContact && p.err == nil && p.insert() && p.waiting.Front().startPiece() {
		if t := p.waiting.Pop(); t.started < len(t.Buf) {
			p.waiting.Push(t)
		}
		worked = true
	}
	if p.waiting.Len() > 0 && !p.isBlocked {
		p.isBlocked = true
		p.nic.blocked.Push(p)
	}
	return worked
}

// startPiece reports whether the provider has taken the next piece.
func (t *transfer) startPiece() bool {
	p, ep := t.peer, t.peer.nic.ep
	s := p.nextSlot(maxTransferSlots)
	if s == nil {
		return false
	}
	if t.started == 0 && !t.isDirect && len(t.Buf) > frameSize {
		t.isDirect = t.loan.begin(p.nic, t.Buf, t.Kind == link.Get)
	}
	rest, remote := t.Buf[t.started:], placeOf(t.Key).Add(t.Offset+t.started)
	local := s.Local(min(len(rest), frameSize))
	if t.isDirect {
		local = libfabric.Local{Bytes: rest[:min(len(rest), maxPiece, ep.MaxTransfer)], Region: t.loan.registration.Handle}
	}

	var err error
	switch t.Kind {
	case link.Get:
		err = ep.Read(s.Slot, local, p.address, remote)
	case link.Put:
		if !t.isDirect {
			copy(local.Bytes, rest)
		}
		err = ep.Write(s.Slot, local, p.address, remote)
	case link.Atomic:
		err = ep.Atomic(s.Slot, t.Atomic, len(rest), p.address, remote)
	}
	if !p.accepted(err) {
		return false
	}

	p.occupy(s)
	s.transfer = t
	if t.isDirect {
		p.direct++
	} else if t.Kind != link.Put {
		s.copyTo = rest[:len(local.Bytes)]
	}
	t.started += len(local.Bytes)
	t.pieces++
	return true
}

// endPiece takes a completion. An error has failed the peer already.
func (t *transfer) endPiece(s *slot, err error) {
	p := t.peer
	t.pieces--
	if t.isDirect {
		p.direct--
		p.extendGrace()
	}
	switch {
	case t.stage != running: // the buffer may be the program's again
		t.releaseIfUnused()
		return
	case err != nil:
		t.err = p.err
	default:
		copy(s.copyTo, s.Bytes)
	}
	if t.pieces == 0 && t.started == len(t.Buf) {
		t.finish()
	}
}

// abandonTransfers fails all that a closed peer has not finished.
func (p *peer) abandonTransfers() {
	for p.waiting.Len() > 0 {
		p.waiting.Pop().abandon()
	}
	for _, s := range p.nic.slots.all {
		if s.peer == p && s.transfer != nil && s.transfer.stage == running {
			s.transfer.abandon()
		}
	}
}

func (t *transfer) abandon() {
	t.err = t.peer.err
	t.finish()
}

// finish queues the transfer to be reported.
func (t *transfer) finish() {
	t.stage = finished
	t.releaseIfUnused()
	t.peer.nic.finished.Push(t)
}

// releaseIfUnused ends the loan once the provider has no piece, and recycles the record once it
// has been reported too.
func (t *transfer) releaseIfUnused() {
	if t.pieces > 0 {
		return
	}
	n := t.peer.nic
	t.loan.end(n)
	if t.stage == reported {
		t.Access = link.Access{}
		n.spare.Put(t)
	}
}

// reportTransfers reports the transfers that have finished, to whoever started each.
func (n *nic) reportTransfers() (worked bool) {
	for n.finished.Len() > 0 {
		t := n.finished.Pop()
		if t.Done != nil {
			t.Done(t.err)
		} else if t.peer.err == nil {
			// The engine learns of a failed peer from reportFailures. Such a peer's data is not
			// trusted, since a sender that has given up on this rank may have reused its buffer.
			t.peer.receiver.Fetched(t.id, nil)
		}
		t.stage = reported
		t.releaseIfUnused()
		worked = true
	}
	return worked
}
