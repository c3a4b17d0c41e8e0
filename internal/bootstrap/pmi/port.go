package pmi

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/network"
)

// TokenVariable names the environment variable that holds the token for [Dial].
// It is an addition to Hydra's handshake, which lets in anyone who can reach the
// port.
const TokenVariable = "PMI_WEFT_TOKEN"

// admitTimeout is how long a connection may take to say who it is.
const admitTimeout = 30 * time.Second

// Dial connects to a launcher's port as the process with the given id, and
// learns the rank and the size of the job. The token may be empty.
func Dial(ctx context.Context, addr string, id int, token string) (conn net.Conn, rank, size int, err error) {
	conn, err = new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, 0, 0, err
	}
	err = network.Negotiate(ctx, conn, func() error {
		rank, size, err = handshake(conn, id, token)
		return err
	})
	return conn, rank, size, err
}

func handshake(conn net.Conn, id int, token string) (rank, size int, err error) {
	request := fmt.Sprintf("cmd=initack pmiid=%d", id)
	if token != "" {
		request += " token=" + token
	}
	if _, err := io.WriteString(conn, request+"\n"); err != nil {
		return 0, 0, err
	}
	// Nothing follows these four lines unasked, so the reader can be dropped.
	r := newReader(conn)
	all := message{}
	for _, cmd := range []string{"initack", "set", "set", "set"} {
		m, err := r.expect(cmd)
		if err != nil {
			return 0, 0, err
		}
		maps.Copy(all, m)
	}
	rank, rankErr := all.int("rank")
	size, sizeErr := all.int("size")
	return rank, size, errors.Join(rankErr, sizeErr)
}

// Admit answers the handshake of [Dial] on an accepted connection, and returns
// the rank to [Server.Serve]. Each rank is admitted once.
func (s *Server) Admit(conn net.Conn, token string) (int, error) {
	if err := conn.SetReadDeadline(time.Now().Add(admitTimeout)); err != nil {
		return 0, err
	}
	m, err := newReader(conn).expect("initack")
	if err != nil {
		return 0, err
	}
	rank, err := m.int("pmiid")
	switch {
	case subtle.ConstantTimeCompare([]byte(m["token"]), []byte(token)) != 1:
		err = errors.New("wrong token")
	case err != nil || rank < 0 || rank >= len(s.ranks):
		err = errors.New("no such rank")
	case s.ranks[rank].admitted.Swap(true):
		err = errAlreadyJoined
	}
	if err != nil {
		fmt.Fprintln(conn, refusal("initack", err))
		return 0, err
	}
	fmt.Fprintf(conn, "cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0\n", len(s.ranks), rank)
	return rank, conn.SetReadDeadline(time.Time{})
}
