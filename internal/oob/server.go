package oob

import (
	"container/list"
	"net"
	"sync"
	"time"
)

// A connection that has not proved the secret is dropped after HandshakeTimeout, or once
// maxPending newer ones are waiting. If it was a rank's, that rank dials again.
const (
	HandshakeTimeout = 10 * time.Second
	maxPending       = 256
)

// A Server accepts and authenticates connections, on any number of listeners.
// Set its exported fields before the first call of Serve. The hooks may be nil.
type Server struct {
	Config

	// ExtraPending raises the cap on unauthenticated connections, for a server
	// that every rank dials at once.
	ExtraPending int

	// Verify, unless it is nil, authenticates each connection in place of the handshake.
	// A Request then has no Peer, and its handler must not call Reply.
	Verify func(net.Conn) error

	// OnRefusal is called for a connection whose handshake has ended in a [Refusal].
	OnRefusal func(from net.Addr, cause error)
	// OnAcceptError is called after each failed accept.
	OnAcceptError func(error)
	// OnFailure is called when a listener is given up, because a lasting shortage lets
	// it accept nothing at all. Any rank may have been waiting in its backlog.
	OnFailure func(error)

	listeners []net.Listener
	tasks     sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	pending list.List  // of net.Conn: the unauthenticated connections, oldest first
	closed  bool
}

// A Request is a connection whose dialer has proved the secret, and waits for a verdict.
type Request struct {
	Conn net.Conn
	Peer int // the rank that the dialer has stated

	// Shortage, unless it is nil, is why this process cannot keep the connection.
	// The handler must then close Conn before it returns.
	Shortage error

	handshake handshake
}

// Reply sends the verdict, which completes the handshake.
func (r *Request) Reply(v Verdict) error {
	if err := r.handshake.reply(r.Conn, v); err != nil {
		return err
	}
	return r.Conn.SetDeadline(time.Time{})
}

// Serve starts to accept l's connections, and takes over l. It calls handle, on a
// goroutine of the Server's, for each dialer that proves the secret. The handler owns the
// connection. Serve must not be called concurrently with itself or with Close.
func (s *Server) Serve(l net.Listener, handle func(*Request)) {
	s.listeners = append(s.listeners, l)
	reserve := openReserve()
	s.tasks.Go(func() { s.accept(l, reserve, handle) })
}

// authenticate runs the handshake of a pending connection, and then the handler.
func (s *Server) authenticate(r *Request, entry *list.Element, handle func(*Request)) {
	_ = r.Conn.SetDeadline(time.Now().Add(HandshakeTimeout)) // if it is closed, the read says so
	s.enableKeepalive(r.Conn)
	var err error
	if s.Verify != nil {
		err = s.Verify(r.Conn)
	} else {
		err = s.shakeHands(r)
	}

	s.mu.Lock()
	dropped := entry.Value == nil
	s.pending.Remove(entry)
	s.mu.Unlock()

	if err == nil && !dropped {
		r.Peer = r.handshake.dialer.from()
		handle(r)
		return
	}
	r.Conn.Close()
	if IsRefusal(err) && s.OnRefusal != nil {
		s.OnRefusal(r.Conn.RemoteAddr(), err)
	}
}

// shakeHands takes the handshake up to the verdict.
func (s *Server) shakeHands(r *Request) (err error) {
	r.handshake, err = s.verify(r.Conn)
	if err != nil || !s.encrypts(r.Conn) {
		return err
	}
	encrypted, err := r.handshake.encryptAsServer(r.Conn)
	if err == nil {
		r.Conn = encrypted
	}
	return err
}

// addPending lists a new connection as unauthenticated, and enforces the cap.
func (s *Server) addPending(c net.Conn) *list.Element {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.pending.PushBack(c)
	s.trimPendingLocked()
	return entry
}

// trimPendingLocked closes the oldest connections beyond the cap, or all of them once the
// Server is closed. It marks the entry of each with a nil Value.
func (s *Server) trimPendingLocked() {
	limit := maxPending + s.ExtraPending
	if s.closed {
		limit = 0
	}
	for s.pending.Len() > limit {
		oldest := s.pending.Front()
		s.pending.Remove(oldest).(net.Conn).Close()
		oldest.Value = nil
	}
}

// Close closes the listeners and the unauthenticated connections, and waits for the
// handlers to return.
func (s *Server) Close() { s.Shutdown(time.Now()) }

// Shutdown is like Close, but dialers that have already connected have until the
// deadline to reach the handler.
func (s *Server) Shutdown(deadline time.Time) {
	for _, l := range s.listeners {
		for time.Now().Before(deadline) && hasBacklog(l) {
			time.Sleep(time.Millisecond)
		}
		l.Close()
	}
	expiry := time.AfterFunc(time.Until(deadline), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		s.trimPendingLocked()
	})
	defer expiry.Stop()
	s.tasks.Wait()
}
