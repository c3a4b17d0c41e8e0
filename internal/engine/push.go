package engine

// Which messages are pushed. One long message is fastest that way, since the receiver copies
// it out of the link's memory while the sender copies it in. But a push is two copies, and three
// if the message is early, and it passes through memory that each peer has to itself. And what the link
// has no room for waits for the sender, which may have gone on to compute. So a long message of a
// burst to one peer is pushed only if all of it goes at once, and otherwise its receiver gets it. Once a
// burst is seen to go to several peers, room makes no difference: those can all copy at the same time.

import "github.com/weft-hpc/weft/fabric"

// pushes reports whether a message that is longer than a frame is best pushed.
func (ep *endpoint) pushes(s *outbound) bool {
	switch limits := &ep.limits; {
	case s.size > limits.Push:
		return false
	case s.size <= limits.PushBurst || limits.PushBurst == 0 || s.view != nil:
		return true
	}
	if ep.engine.fanOut.note(ep) {
		return false
	}
	if ep.limits.PushAlways != 0 && s.size > ep.limits.PushAlways {
		exchanges := !ep.engine.posted[s.op.Channel%fabric.Channels].Empty()
		return !exchanges && ep.hasRoomToPush(s)
	}
	alone := s.op.Flags&fabric.More == 0
	return alone || ep.hasRoomToPush(s)
}

func (ep *endpoint) hasRoomToPush(s *outbound) bool {
	return ep.pusher != nil && ep.bundled == 0 && ep.pusher.HasRoomToPush(s.size)
}

// A fanOut notices when the long messages between two polls go to several peers, as those
// of an all-to-all do.
type fanOut struct {
	poll        uint64    // the number of the poll that the current burst follows
	first       *endpoint // where the burst's first message went
	now, before bool      // whether this burst has gone to several peers, and whether the last did
}

// note counts a message, and reports whether its burst fans out. Programs repeat themselves,
// so a burst is expected to if the last did.
func (f *fanOut) note(ep *endpoint) bool {
	if polls := ep.engine.polls; f.poll != polls || f.first == nil {
		*f = fanOut{poll: polls, first: ep, before: f.now}
	}
	f.now = f.now || ep != f.first
	return f.now || f.before
}
