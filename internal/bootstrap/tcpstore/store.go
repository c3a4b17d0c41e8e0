package tcpstore

import "fmt"

// A store holds what the ranks have put, and the barrier that publishes it.
type store struct {
	values   map[storeKey]storeValue
	barriers int           // how many barriers have completed
	waiting  map[int]int32 // the ranks in the current barrier, and the numbers of their requests
	fresh    []byte        // if the store is copied, the encoded puts since the last barrier

	// firstLeaver is the first rank to leave or be lost, or noRank. No barrier completes after that.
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
		s.putLocked(m.rank, request)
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
		s.leaveLocked(m.rank)
		m.conn.send(message{kind: kindDone, number: request.number})
	case kindAbort:
		s.endLocked(request.number, m.rank, fmt.Sprintf("rank %d aborted the job with status %d", m.rank, request.number))
	default:
		return request.unexpected()
	}
	return nil
}

func (s *server) putLocked(rank int, put message) {
	if s.cfg.copiesStore() {
		put.rank = rank
		s.fresh = put.appendTo(s.fresh)
	} else {
		s.values[storeKey{rank, put.key}] = storeValue{put.body, s.barriers}
	}
}

// leaveLocked records that a rank will enter no more barriers.
func (s *server) leaveLocked(rank int) {
	if s.firstLeaver == noRank {
		s.firstLeaver = rank
	}
	s.checkBarrierLocked()
}

// publishLocked makes the puts so far visible.
func (s *server) publishLocked() {
	s.barriers++
	if s.fresh != nil {
		for _, m := range s.members {
			m.conn.sendEncoded(s.fresh)
		}
		s.fresh = nil
	}
}

// checkBarrierLocked releases the waiting ranks once all have entered the barrier, or one never will.
func (s *server) checkBarrierLocked() {
	reply := message{kind: kindDone}
	switch {
	case s.firstLeaver != noRank:
		reply = message{kind: kindLeft, rank: s.firstLeaver}
	case len(s.waiting) == s.cfg.Size:
		s.publishLocked()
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
