package engine

// How the data of a message travels in frames, after a CTS or a pushed RTS:
//
//	sender              receiver
//	data, data...  →
//	               ←    ack, every half window, for as long as the sender needs it
//
// After a CTS, the sender stays at most the link's window ahead of the last ack. A pushed
// message is bounded by credit instead, and gets no ack.
//
// A send that has a fragment ready to go is a stream, which arbiter.go serves.

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/cacheline"
	"github.com/weft-hpc/weft/internal/engine/link"
)

// pushFragments sends the data behind its RTS, and queues what the link has no room for. A
// pushed fragment may have no receive buffer to land in, so it must fit the link's own memory,
// unless the link can divide it.
func (ep *endpoint) pushFragments(s *outbound) {
	s.pushed, s.total, s.fragment = true, s.size, ep.limits.Frame
	if ep.limits.Divides && s.view == nil {
		s.fragment = ep.limits.Fragment
	}
	ep.credit -= creditFor(s.total)
	for s.sent < s.total {
		if !ep.sendFragment(s) {
			ep.scheduleStream(s)
			return
		}
	}
}

// nextFragment returns how many bytes of s may go now, in one frame.
func (ep *endpoint) nextFragment(s *outbound) int {
	end := min(s.total, s.sent+s.fragment)
	if !s.pushed {
		end = min(end, s.acked+ep.limits.Window)
	}
	return end - s.sent
}

// sendFragment reports false if the link is busy.
func (ep *endpoint) sendFragment(s *outbound) bool {
	return ep.sendPayload(s, kindData.word(), ep.nextFragment(s), false)
}

// scheduleStream puts s among the endpoint's streams if it has data that may go.
func (ep *endpoint) scheduleStream(s *outbound) {
	if !s.streaming && ep.nextFragment(s) > 0 {
		s.streaming = true
		ep.streams.Push(s)
		ep.schedule()
	}
}

// IsFragment implements [link.Receiver].
func (*endpoint) IsFragment(h link.Header) bool { return kindOf(h) == kindData }

// Landing implements [link.Receiver].
func (ep *endpoint) Landing(h link.Header, n int) []byte {
	if kindOf(h) != kindData {
		return nil
	}
	r := ep.recvs[h.ID]
	if r == nil || r.state != awaitsFragments || r.unpacks() || n > r.wanted-r.received {
		return nil
	}
	return r.dst[r.received : r.received+n]
}

// expected returns how many bytes come in fragments. A sender that pushes does not know
// of a truncation.
func (r *inbound) expected() int {
	if r.pushed {
		return r.size
	}
	return r.wanted
}

func (ep *endpoint) onData(id uint64, payload []byte) error {
	r := ep.recvs[id]
	if r == nil || r.state != awaitsFragments || len(payload) > r.expected()-r.received {
		return fmt.Errorf("%d bytes of message %d that were not expected", len(payload), id)
	}
	switch room := r.wanted - r.received; {
	case room <= 0:
	case r.unpacks():
		r.view.Unpack(payload[:min(len(payload), room)], r.received)
	default:
		cacheline.Copy(r.dst[r.received:], payload) // costs nothing if the payload has landed there
	}
	r.received += len(payload)
	window := ep.limits.Window
	switch {
	case r.received == r.expected():
		delete(ep.recvs, id)
		ep.engine.endInbound(r)
	case !r.pushed && r.received-r.acked >= window/2 && r.acked+window < r.wanted:
		r.acked = r.received
		ep.sendControl(kindAck, r.received, id)
	}
	return nil
}

func (ep *endpoint) onAck(id uint64, n int) error {
	s := ep.sends[id]
	if s == nil {
		return nil // the send was able to complete without this ack
	}
	if n < s.acked || n > s.sent {
		return fmt.Errorf("an acknowledgement of %d bytes when %d were sent", n, s.sent)
	}
	s.acked = n
	ep.scheduleStream(s)
	return nil
}
