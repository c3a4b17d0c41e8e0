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

// A membership is who is in the job, and how far the job has come.
type membership struct {
	members map[int]*member // those that are connected, by rank
	lost    map[int]bool    // the ranks that a job which keeps going has outlived
	started bool
	ended   error // why, once the job has failed

	// These are for the timeout of start-up.
	began    time.Time
	deadline time.Time // the earliest of any rank that has joined
	timer    *time.Timer
	hints    []string // events that may explain why a rank is missing
}

const maxHints = 4

// A member is a rank that has joined.
type member struct {
	joinRequest
	conn *conn
	rank int
	mode int32
	left bool // it has sent leave
}

// errNextJob is for a rank that has finished and joins again. That process belongs to the
// next job at this address, so the server hangs up without refusing it, and it dials again.
var errNextJob = errors.New("the job is finishing")

// addMember admits a rank or says why not, and starts the job once all have joined.
func (s *server) addMember(m *member, remote bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var cause string
	other := s.members[m.rank]
	switch {
	case s.lost[m.rank]:
		cause = "the job has gone on without that rank, and cannot take it back"
	case s.started && (other == nil || other.left) && m.rank > 0 && (m.rank < s.cfg.Size || s.firstLeaver != noRank):
		return errNextJob
	case s.ended != nil:
		return s.ended
	case int(m.Size) != s.cfg.Size:
		cause = fmt.Sprintf("it says that the job has %d ranks, and rank 0 says %d", m.Size, s.cfg.Size)
	case m.mode != s.cfg.mode():
		cause = "only one of the two has WEFT_KEEP_GOING=1; set it on every rank or on none"
	case m.rank < 0 || m.rank >= s.cfg.Size || remote && m.rank == 0:
		cause = fmt.Sprintf("the other ranks are 1 to %d", s.cfg.Size-1)
	case other != nil:
		cause = fmt.Sprintf("that rank has already joined, from %v", other.conn.RemoteAddr())
	}
	if cause != "" {
		cause = fmt.Sprintf("refused rank %d from %v: %s", m.rank, m.conn.RemoteAddr(), cause)
		s.addHintLocked(cause)
		return errors.New("rank 0 " + cause)
	}

	s.members[m.rank] = m
	if len(s.members) == s.cfg.Size {
		s.startLocked()
	} else if deadline := time.Now().Add(m.Timeout); deadline.Before(s.deadline) {
		s.deadline = deadline
		s.timer.Reset(m.Timeout)
	}
	return nil
}

// startLocked tells each rank how many share its host, and the nonce of the job's secret.
func (s *server) startLocked() {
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

// removeMember follows the end of a member's connection. Before the job starts, the rank
// may join again, as when a container is restarted.
func (s *server) removeMember(m *member, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m.rank)
	switch {
	case !s.started:
		s.addHintLocked(fmt.Sprintf("rank %d came and went", m.rank))
	case m.left:
	case s.cfg.KeepGoing:
		s.lost[m.rank] = true
		s.leaveLocked(m.rank)
	default:
		s.endLocked(1, m.rank, fmt.Sprintf("rank %d was lost before it had closed: %v", m.rank, err))
	}
	s.checkEmptyLocked()
}

func (s *server) checkEmptyLocked() {
	if len(s.members) == 0 && (s.started || s.ended != nil) {
		s.closeEmpty()
	}
}

// end tells every rank that the job is over, unless it is already. The culprit is the
// rank that is to blame, or noRank.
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
	s.checkEmptyLocked()
}

// timeOut ends a job that has not started, and names the ranks that are missing.
func (s *server) timeOut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		return
	}
	// Rank 0 is here even if its own request has not been read yet.
	present := append(slices.Collect(maps.Keys(s.members)), 0)
	cause := fmt.Sprintf("start-up timed out after rank 0 had waited %v: of %d ranks, missing: %s",
		time.Since(s.began).Round(100*time.Millisecond), s.cfg.Size, missing(present, s.cfg.Size))
	s.endLocked(1, noRank, strings.Join(append([]string{cause}, s.hints...), "; "))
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

func (s *server) addHint(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addHintLocked(text)
}

func (s *server) addHintLocked(text string) {
	if len(s.hints) < maxHints && !slices.Contains(s.hints, text) {
		s.hints = append(s.hints, text)
	}
}
