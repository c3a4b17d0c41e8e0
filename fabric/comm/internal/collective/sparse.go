package collective

// The sparse exchange, comm.Exchange. Each message is first announced to its receiver:
//
//	announcements  →   for each power of two d, to the member d ahead
//	data           →   straight from each sender to its receiver
//
// An announcement takes the steps that add up to the distance from its sender to its receiver, as
// a block does in Bruck's all-to-all. After the last step a member knows who sends to it, and how
// much. So no receive has a wildcard, and one that follows cannot take a message of the next exchange.

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/datatype"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
)

// An announcement says that one member will send count elements to another.
type announcement struct {
	from, to int32
	count    int
}

// A batch is the first message of a step. Announcements that do not fit it follow in a second.
type batch struct {
	total int
	first [31]announcement // enough for a 26-neighbour halo
}

// RunSparseExchange is the body of comm.Exchange.
func RunSparseExchange[T any](x *Exchange, send map[int][]T) map[int][]T {
	var sent []announcement
	for rank, data := range send {
		if rank != core.ProcNull && len(data) > 0 {
			sent = append(sent, announcement{int32(x.Member.Rank), int32(rank), len(data)})
		}
	}
	expected := x.routeAnnouncements(slices.Clone(sent))
	counts := x.checkAnnouncements(expected, datatype.Size[T]())
	if x.Failed() {
		return nil
	}
	_, blocks, err := datatype.AllocateBlocks[T](counts)
	if !x.Require(err) {
		return nil
	}

	received := make(map[int][]T, len(expected))
	for i, a := range expected {
		received[int(a.from)] = blocks[i]
		if a.from != a.to {
			x.Recv(int(a.from), datatype.Bytes(blocks[i]))
		}
	}
	for _, a := range sent {
		if a.from != a.to {
			x.Send(int(a.to), datatype.Bytes(send[int(a.to)]))
		}
	}
	copy(received[x.Member.Rank], send[x.Member.Rank])
	x.Wait()
	return received
}

// routeAnnouncements takes this member's announcements, and returns those that are for it.
func (x *Exchange) routeAnnouncements(held []announcement) []announcement {
	rank, size := x.Member.Rank, x.Member.Size
	var leaving []announcement
	batches := new([2]batch)
	for d := 1; d < size && !x.Failed(); d *= 2 {
		staying := held[:0]
		leaving = leaving[:0]
		for _, a := range held {
			if distance := (int(a.to) - rank + size) % size; distance&d != 0 {
				leaving = append(leaving, a)
			} else {
				staying = append(staying, a)
			}
		}
		arrived := x.passOn(leaving, (rank+d)%size, (rank-d+size)%size, batches)
		held = slices.Concat(staying, arrived)
	}
	return held
}

// passOn is one step: it sends announcements to one member, and returns those from another.
func (x *Exchange) passOn(leaving []announcement, to, from int, batches *[2]batch) []announcement {
	out, in := &batches[0], &batches[1]
	out.total = len(leaving)
	rest := leaving[copy(out.first[:], leaving):]
	x.Send(to, datatype.ValueBytes(out))
	x.Recv(from, datatype.ValueBytes(in))
	if !x.Wait() {
		return nil
	}
	arrived, err := datatype.AllocateStated[announcement](from, in.total)
	if !x.Require(err) {
		return nil
	}
	if len(rest) > 0 {
		x.Send(to, datatype.Bytes(rest))
	}
	if room := arrived[copy(arrived, in.first[:]):]; len(room) > 0 {
		x.Recv(from, datatype.Bytes(room))
	}
	if !x.Wait() {
		return nil
	}
	return arrived
}

// checkAnnouncements sorts those that have reached this member by sender, and returns their counts.
func (x *Exchange) checkAnnouncements(expected []announcement, elemSize int) (counts []int) {
	slices.SortFunc(expected, func(a, b announcement) int { return cmp.Compare(a.from, b.from) })
	for i, a := range expected {
		if x.Failed() {
			return nil
		}
		if int(a.to) != x.Member.Rank || !x.state.team.Has(int(a.from)) || i > 0 && a.from == expected[i-1].from {
			x.Abort(errs.Protocolf("a stray announcement of a message from rank %d to rank %d", a.from, a.to))
		}
		x.Abort(datatype.CheckStated(int(a.from), a.count, elemSize))
		counts = append(counts, a.count)
	}
	return counts
}
