package tcpstore

import (
	"container/list"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/handshake"
	"github.com/weft-hpc/weft/internal/keepalive"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/shortage"
)

// A connection that has not proved itself is dropped after this long, or when
// this many newer ones are waiting, besides one for each rank. A real rank then
// dials again.
const (
	strangerTimeout = 10 * time.Second
	maxStrangers    = 256
)

// A server is rank 0's side of every rank's connection, its own included.
type server struct {
	size      int
	secret    []byte
	silence   time.Duration // how long a host may be silent
	network   network.Host
	listeners []net.Listener
	ctx       context.Context // ends at stop, which closes every connection
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	empty     chan struct{} // closed when the job has started or ended, and all members have hung up

	mu        sync.Mutex // guards the fields below, and those of each member
	strangers list.List  // of net.Conn: accepted and not yet proved, oldest first
	roll
	store
}

func newServer(cfg Config, listeners []net.Listener) *server {
	s := &server{size: cfg.Size, secret: cfg.Secret, silence: cfg.PeerTimeout, network: cfg.network, listeners: listeners, empty: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.members = make(map[int]*member)
	s.store = store{values: make(map[storeKey]storeValue), waiting: make(map[int]int32), leaver: -1}
	s.began, s.deadline = time.Now(), time.Now().Add(cfg.Timeout)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(cfg.Timeout, s.timeOut)
	for _, l := range listeners {
		s.tasks.Go(func() { s.accept(l) })
	}
	return s
}

// accept goes on after the job has started, to tell a latecomer why it is refused.
func (s *server) accept(l net.Listener) {
	for {
		nc, err := l.Accept()
		if err == nil {
			s.admit(nc, true)
			continue
		}
		s.note("on rank 0, " + shortage.Explain(err).Error())
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(lastPause):
		}
	}
}

// admit starts to serve a connection.
func (s *server) admit(nc net.Conn, stranger bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := new(list.Element) // in no list, so that removing it does nothing
	if stranger {
		if s.strangers.Len() >= maxStrangers+s.size {
			s.strangers.Remove(s.strangers.Front()).(net.Conn).Close()
		}
		place = s.strangers.PushBack(nc)
		_ = nc.SetDeadline(time.Now().Add(strangerTimeout)) // if nc is closed, a read says so
	}
	s.tasks.Go(func() {
		defer nc.Close()
		defer context.AfterFunc(s.ctx, func() { nc.Close() })()
		_ = keepalive.Enable(nc, s.silence) // a system that refuses keeps its own timing
		err := answer(nc, s.secret)
		s.mu.Lock()
		s.strangers.Remove(place)
		s.mu.Unlock()
		if err == nil {
			s.serve(nc, stranger)
		} else if errors.As(err, new(handshake.Refusal)) && !errors.Is(err, handshake.ErrStranger) {
			s.note("dropped " + nc.RemoteAddr().String() + ": " + err.Error())
		}
	})
}

// serve handles a connection that has proved the secret.
func (s *server) serve(nc net.Conn, remote bool) {
	request, err := read(nc)
	if err != nil {
		return
	}
	m := &member{conn: &conn{Conn: nc}, rank: request.rank}
	if m.application, err = decodeApplication(request); err == nil {
		err = s.enrol(m, remote)
	}
	if errors.Is(err, errNextJob) {
		return
	}
	if err != nil {
		_ = write(nc, message{kind: kindEnd, body: []byte(err.Error())}) // if it has gone, it need not know
		return
	}
	for err = nc.SetDeadline(time.Time{}); err == nil; {
		if request, err = read(nc); err == nil {
			err = s.handle(m, request)
		}
	}
	s.hangUp(m, s.network.PathOf(nc).Blame(err))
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
	network.CloseAll(s.listeners)
	s.tasks.Wait()
}
