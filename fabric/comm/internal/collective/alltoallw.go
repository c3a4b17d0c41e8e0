package collective

// Alltoallw is a pairwise exchange of views, which the fabric packs and unpacks as it does a
// message with a layout. An empty part takes no message, unless the team is checked.

import (
	"github.com/weft-hpc/weft/fabric/comm/internal/algorithm"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
)

// RunAlltoallw is the body of comm.Alltoallw.
func RunAlltoallw(x *Exchange, in, out *datatype.Parts) {
	m, checked := &x.Member, x.state.checked
	var packed []byte // what is still to be sent, if receiving might overwrite it
	if _, overlap := datatype.Overlap(in.Bytes, out.Bytes); overlap {
		packed = x.packParts(out)
	}

	// Members wait after different steps, which is safe: each waits only for steps that it has
	// started, and both members of a pair come to each other in the same step.
	inFlight := 0
	for step := range m.Size {
		peer := m.Partner(step)
		from, to := out.Of(peer), in.Of(peer)
		if size := from.Size(); packed != nil {
			from, packed = datatype.View{Bytes: packed[:size]}, packed[size:]
		}
		switch {
		case peer == m.Rank:
			to.CopyFrom(&from)
		case checked || from.Size() > 0 || to.Size() > 0:
			x.swapViews(peer, &to, &from)
			inFlight++
		}
		if inFlight == algorithm.MaxInFlight {
			x.Wait()
			inFlight = 0
		}
	}
	if x.Wait() && checked {
		m.Barrier() // only the receiver of a part can see that its length is wrong
	}
}

// packParts returns all the parts, packed, in the order of the steps.
func (x *Exchange) packParts(parts *datatype.Parts) []byte {
	packed := x.Scratch(parts.Size())
	rest := packed
	for step := range x.Member.Size {
		part := parts.Of(x.Member.Partner(step))
		part.Pack(rest[:part.Size()], 0)
		rest = rest[part.Size():]
	}
	return packed
}

// swapViews starts the transfers with one peer.
func (x *Exchange) swapViews(peer int, to, from *datatype.View) {
	s := x.state
	if x.err == nil && (s.checked || to.Size() > 0) {
		op := x.newReceive(peer)
		op.ReceiveInto(to)
		op.Recv(&x.active)
	}
	if x.err == nil && (s.checked || from.Size() > 0) {
		s.team.SendViewOnChannelLocked(x.channel, from, peer, x.tag, &x.active, x.sendDone)
	}
}
