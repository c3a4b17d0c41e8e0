package tcpstore

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/shortage"
)

// A server is rank 0's side of every rank's connection, its own included.
type server struct {
	cfg     Config
	sockets oob.Server
	ctx     context.Context // ends at stop, which closes every connection
	cancel  context.CancelFunc
	local   sync.WaitGroup // the goroutine that serves rank 0's own connection

	empty      chan struct{} // closed when the job has started or ended, and all members have hung up
	closeEmpty func()

	mu sync.Mutex // guards the fields below, and those of each member
	membership
	store
}

// newServer starts to serve. It goes on accepting after the job has started, in order to
// tell a latecomer why it is refused.
func newServer(cfg Config, listeners []net.Listener) *server {
	s := &server{cfg: cfg, empty: make(chan struct{})}
	s.closeEmpty = sync.OnceFunc(func() { close(s.empty) })
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.membership = membership{members: make(map[int]*member), lost: make(map[int]bool), began: time.Now(), deadline: time.Now().Add(cfg.Timeout)}
	s.store = store{values: make(map[storeKey]storeValue), waiting: make(map[int]int32), firstLeaver: noRank}
	s.timer = time.AfterFunc(cfg.Timeout, s.timeOut)

	s.sockets.Config, s.sockets.ExtraPending = cfg.oob(), cfg.Size
	s.sockets.OnAcceptError = func(err error) { s.addHint("on rank 0, " + shortage.Explain(err).Error()) }
	s.sockets.OnRefusal = func(from net.Addr, cause error) {
		if !errors.Is(cause, oob.ErrNotWeft) {
			s.addHint("dropped " + from.String() + ": " + cause.Error())
		}
	}
	for _, l := range listeners {
		s.sockets.Serve(l, s.answer)
	}
	return s
}

// pipe returns rank 0's own connection to the server.
func (s *server) pipe() net.Conn {
	near, far := net.Pipe()
	s.local.Go(func() { s.serve(far, false) })
	return near
}

// answer serves the connection of another rank. If this process is short of descriptors,
// answer hangs up, and that rank dials again.
func (s *server) answer(r *oob.Request) {
	defer r.Conn.Close()
	if r.Shortage != nil {
		return
	}
	if err := r.Reply(0); err != nil {
		return
	}
	_ = r.Conn.SetDeadline(time.Now().Add(oob.HandshakeTimeout)) // for the join request; if it is closed, the read says so
	s.serve(r.Conn, true)
}

// serve handles a connection's requests to its end, and closes it.
func (s *server) serve(nc net.Conn, remote bool) {
	defer nc.Close()
	stop := context.AfterFunc(s.ctx, func() { nc.Close() })
	defer stop()

	first, err := read(nc)
	if err != nil {
		return
	}
	m := &member{conn: &conn{Conn: nc}, rank: first.rank, mode: first.number}
	m.joinRequest, err = decodeJoinRequest(first)
	if err == nil {
		err = s.addMember(m, remote)
	}
	switch {
	case err == nil:
		err = s.serveMember(m)
		s.removeMember(m, s.cfg.network.PathOf(nc).Blame(err))
	case !errors.Is(err, errNextJob):
		_ = write(nc, message{kind: kindEnd, body: []byte(err.Error())}) // if it has gone, it need not know
	}
}

// serveMember returns the error that ends a member's connection.
func (s *server) serveMember(m *member) error {
	_ = m.conn.SetDeadline(time.Time{}) // if it is closed, the read says so
	for {
		request, err := read(m.conn)
		if err == nil {
			err = s.handle(m, request)
		}
		if err != nil {
			return err
		}
	}
}

// wait serves until all ranks have gone, and returns why the job ended if that
// was not in good order.
func (s *server) wait(ctx context.Context) error {
	defer s.stop()
	select {
	case <-s.empty:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

// linger gives the ranks time to hear that the job has ended.
func (s *server) linger() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = s.wait(ctx) // the caller knows why
}

func (s *server) stop() {
	s.timer.Stop()
	s.cancel()
	s.sockets.Close()
	s.local.Wait()
}
