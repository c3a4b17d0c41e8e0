package tcpstore

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A roll is who is in the job, and how far the job has come.
type roll struct {
	members map[int]*member // those that are connected, by rank
	started bool
	ended   error // why, once the job has failed
	emptied bool

	began    time.Time
	deadline time.Time // the earliest of any rank that has come
	timer    *time.Timer
	notes    []string // what may explain why a rank is missing
}

const maxNotes = 4

type member struct {
	application
	conn *conn
	rank int
	left bool // in good order
}

// errNextJob is for a rank that has finished and comes again. It belongs to the
// next job at this address, and must go on dialling until that has its rank 0.
var errNextJob = errors.New("the job is finishing")

// enrol adds a member, and starts the job with the last.
func (s *server) enrol(m *member, remote bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var cause string
	switch other := s.members[m.rank]; {
	case s.started && (other == nil || other.left) && m.rank > 0 && (m.rank < s.size || s.leaver >= 0):
		return errNextJob
	case s.ended != nil:
		return s.ended
	case int(m.Size) != s.size:
		cause = fmt.Sprintf("it says that the job has %d ranks, and rank 0 says %d", m.Size, s.size)
	case m.rank < 0 || m.rank >= s.size || remote && m.rank == 0:
		cause = fmt.Sprintf("the other ranks are 1 to %d", s.size-1)
	case other != nil:
		cause = fmt.Sprintf("that rank has already joined, from %v", other.conn.RemoteAddr())
	}
	if cause != "" {
		cause = fmt.Sprintf("refused rank %d from %v: %s", m.rank, m.conn.RemoteAddr(), cause)
		s.noteLocked(cause)
		return errors.New("rank 0 " + cause)
	}

	s.members[m.rank] = m
	if len(s.members) == s.size {
		s.start()
	} else if deadline := time.Now().Add(m.Patience); deadline.Before(s.deadline) {
		s.deadline = deadline
		s.timer.Reset(m.Patience)
	}
	return nil
}

func (s *server) start() {
	s.started = true
	ranksOn := make(map[[sha256.Size]byte]int32)
	for _, m := range s.members {
		ranksOn[m.Host]++
	}
	nonce := make([]byte, nonceSize)
	rand.Read(nonce)
	for _, m := range s.members {
		m.conn.send(message{kind: kindStart, number: ranksOn[m.Host], body: nonce})
	}
}

// hangUp removes a member. Before the start its place is free again, as for a
// container that is restarted.
func (s *server) hangUp(m *member, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m.rank)
	switch {
	case !s.started:
		s.noteLocked(fmt.Sprintf("rank %d came and went", m.rank))
	case !m.left:
		s.endLocked(1, m.rank, fmt.Sprintf("rank %d was lost before it had closed: %v", m.rank, err))
	}
	s.checkEmpty()
}

func (s *server) checkEmpty() {
	if len(s.members) == 0 && (s.started || s.ended != nil) && !s.emptied {
		s.emptied = true
		close(s.empty)
	}
}

// end tells every rank that the job is over. The first cause stands.
func (s *server) end(status int32, culprit int, cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLocked(status, culprit, cause)
}

func (s *server) endLocked(status int32, culprit int, cause string) {
	if s.ended != nil {
		return
	}
	s.ended = errors.New(cause)
	last := message{kind: kindEnd, number: status, rank: culprit, body: []byte(cause)}
	for _, m := range s.members {
		if !m.left {
			m.conn.send(last)
		}
	}
	s.checkEmpty()
}

func (s *server) timeOut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		return
	}
	// Rank 0 is here even if its own request has not been read yet.
	present := append(slices.Collect(maps.Keys(s.members)), 0)
	cause := fmt.Sprintf("start-up timed out after rank 0 had waited %v: of %d ranks, missing: %s",
		time.Since(s.began).Round(100*time.Millisecond), s.size, missing(present, s.size))
	s.endLocked(1, -1, strings.Join(append([]string{cause}, s.notes...), "; "))
}

// missing lists the ranks below size that are not present, as in "1, 4-7".
func missing(present []int, size int) string {
	var runs []string
	next := 0
	for _, rank := range append(slices.Sorted(slices.Values(present)), size) {
		if rank == next+1 {
			runs = append(runs, fmt.Sprint(next))
		} else if rank > next {
			runs = append(runs, fmt.Sprintf("%d-%d", next, rank-1))
		}
		next = rank + 1
	}
	return strings.Join(runs, ", ")
}

func (s *server) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteLocked(text)
}

func (s *server) noteLocked(text string) {
	if len(s.notes) < maxNotes && !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}
