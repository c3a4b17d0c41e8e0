package tcpstore

import "fmt"

// A store holds what the ranks have put, and the barrier that publishes it.
type store struct {
	values   map[storeKey]storeValue
	barriers int           // how many barriers have completed
	waiting  map[int]int32 // the ranks in the current barrier, and the numbers of their requests

	// firstLeaver is the first rank to leave, or noRank. No barrier completes after that.
	firstLeaver int
}

type storeKey struct {
	rank int
	key  string
}

type storeValue struct {
	data     []byte
	barriers int // how many barriers had completed when it was put
}

// handle answers a member's request. An error ends its connection.
func (s *server) handle(m *member, request message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended != nil:
		return nil // it has been sent the end, and will hang up
	case !s.started:
		return request.unexpected()
	}
	switch request.kind {
	case kindPut:
		s.values[storeKey{m.rank, request.key}] = storeValue{request.body, s.barriers}
	case kindGet:
		reply := message{kind: kindMissing, number: request.number}
		if v, ok := s.values[storeKey{request.rank, request.key}]; ok && v.barriers < s.barriers {
			reply.kind, reply.body = kindDone, v.data
		}
		m.conn.send(reply)
	case kindBarrier:
		s.waiting[m.rank] = request.number
		s.checkBarrierLocked()
	case kindLeave:
		m.left = true
		if s.firstLeaver == noRank {
			s.firstLeaver = m.rank
		}
		s.checkBarrierLocked()
		m.conn.send(message{kind: kindDone, number: request.number})
	case kindAbort:
		s.endLocked(request.number, m.rank, fmt.Sprintf("rank %d aborted the job with status %d", m.rank, request.number))
	default:
		return request.unexpected()
	}
	return nil
}

// checkBarrierLocked releases the waiting ranks once all have entered the barrier, or one never will.
func (s *server) checkBarrierLocked() {
	reply := message{kind: kindDone}
	switch {
	case s.firstLeaver != noRank:
		reply = message{kind: kindLeft, rank: s.firstLeaver}
	case len(s.waiting) == s.cfg.Size:
		s.barriers++
	default:
		return
	}
	for rank, number := range s.waiting {
		if m := s.members[rank]; m != nil {
			reply.number = number
			m.conn.send(reply)
		}
	}
	clear(s.waiting)
}
