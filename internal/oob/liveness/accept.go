package liveness

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/shortage"
)

// startAccepting serves a listener's calls until it is closed.
func (s *Monitor) startAccepting(l net.Listener, prepare func(net.Conn)) {
	acceptor := shortage.NewAcceptor(l, s.connectTimeout)
	s.running.Go(func() {
		defer acceptor.Close()
		for {
			c, err := acceptor.Accept()
			switch {
			case err == nil:
				prepare(c)
				s.serve(c, unknown)
			case c != nil:
				s.refuse(c, err)
			case errors.Is(err, net.ErrClosed):
				return
			default:
				s.reportUnconnected(err)
				return
			}
		}
	})
}

// refuse reports a caller as gone, since this rank cannot keep its line.
func (s *Monitor) refuse(c net.Conn, cause error) {
	if !s.add(c, unknown, false) {
		c.Close()
		return
	}
	defer s.remove(c)
	if peer := s.greeting(c); peer != unknown {
		s.report(peer, Died, cause)
		_, _ = c.Write([]byte{wordShortage}) // if the caller has gone, it need not know
	}
}

// reportUnconnected is for a caller that cannot be accepted at all, and so may be any
// rank that has no line yet.
func (s *Monitor) reportUnconnected(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for peer := range s.size {
		if peer != s.rank && s.peers[peer] == nil {
			s.reportLocked(peer, Died, cause)
		}
	}
}

// greeting returns the caller's rank, or unknown for one that is not another rank
// of the job.
func (s *Monitor) greeting(c net.Conn) int {
	timeout := time.AfterFunc(greetingTimeout, func() { c.Close() })
	defer timeout.Stop()
	var b [tokenSize + 4]byte
	if _, err := io.ReadFull(c, b[:]); err != nil || subtle.ConstantTimeCompare(b[:tokenSize], []byte(s.address.Token)) != 1 {
		return unknown
	}
	rank := binary.BigEndian.Uint32(b[tokenSize:])
	if rank >= uint32(s.size) || int(rank) == s.rank {
		_, _ = c.Write([]byte{wordBadRank}) // if the caller has gone, it need not know
		return unknown
	}
	return int(rank)
}
