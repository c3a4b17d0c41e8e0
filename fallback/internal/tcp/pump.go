package tcp

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"
)

// pumpBuffer is how much a pumped socket buffers in each direction.
const pumpBuffer = 256 << 10

// lingerTime is how long a closed socket may take to write what it had
// accepted, as the kernel would have.
const lingerTime = 100 * time.Millisecond

// pumps is the portable poller. Two goroutines for each net.Conn block on it,
// and trade bytes with the driving goroutine through buffers.
type pumps struct {
	wake    func()
	running sync.WaitGroup
	batch   []*pumpedSocket // the driving goroutine's own

	mu    sync.Mutex // guards the next two, and every socket's state
	ready []*pumpedSocket
	armed bool
}

type pumpedSocket struct {
	pumps *pumps
	conn  *conn
	nc    net.Conn

	changed           sync.Cond
	in, out           bytes.Buffer
	readErr, writeErr error
	writing           bool // the writer has bytes that are not in out
	listed            bool // it is in pumps.ready
	closed            bool
}

func newPumps(wake func()) *pumps { return &pumps{wake: wake} }

func (p *pumps) add(nc net.Conn, c *conn) (socket, error) {
	s := &pumpedSocket{pumps: p, conn: c, nc: nc}
	s.changed.L = &p.mu
	p.running.Go(s.pumpIn)
	p.running.Go(s.pumpOut)
	return s, nil
}

func (p *pumps) poll() (worked bool) {
	p.mu.Lock()
	p.armed = false
	p.batch, p.ready = p.ready, p.batch[:0]
	for _, s := range p.batch {
		s.listed = false
	}
	p.mu.Unlock()
	if len(p.batch) == 0 {
		runtime.Gosched() // the pumps may need this processor
	}
	for _, s := range p.batch {
		s.conn.ready()
	}
	return len(p.batch) > 0
}

func (p *pumps) arm() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = true
	return len(p.ready) == 0
}

func (p *pumps) close() error {
	p.running.Wait()
	return nil
}

// markReady has the next poll look at s. The caller holds the lock.
func (s *pumpedSocket) markReady() {
	p := s.pumps
	if !s.listed {
		s.listed = true
		p.ready = append(p.ready, s)
	}
	if p.armed {
		p.armed = false
		p.wake()
	}
}

func (s *pumpedSocket) pumpIn() {
	buf := make([]byte, frameSize)
	for open := true; open; {
		n, err := s.nc.Read(buf)
		s.pumps.mu.Lock()
		s.in.Write(buf[:n])
		s.readErr = err
		s.markReady()
		for s.in.Len() >= pumpBuffer && !s.closed {
			s.changed.Wait()
		}
		open = err == nil && !s.closed
		s.pumps.mu.Unlock()
	}
}

func (s *pumpedSocket) pumpOut() {
	defer s.nc.Close()
	var batch bytes.Buffer
	s.pumps.mu.Lock()
	defer s.pumps.mu.Unlock()
	for {
		if s.out.Len() == 0 || s.writeErr != nil {
			if s.closed {
				return
			}
			s.changed.Wait()
			continue
		}
		batch, s.out, s.writing = s.out, batch, true
		s.pumps.mu.Unlock()
		_, err := batch.WriteTo(s.nc)
		s.pumps.mu.Lock()
		s.writeErr, s.writing = err, false
		s.markReady()
	}
}

func (s *pumpedSocket) read(p []byte) (int, error) {
	s.pumps.mu.Lock()
	defer s.pumps.mu.Unlock()
	if s.in.Len() == 0 {
		return 0, s.readErr
	}
	n := copy(p, s.in.Next(len(p)))
	if s.in.Len() > 0 || s.readErr != nil {
		s.markReady()
	}
	s.changed.Broadcast()
	return n, nil
}

func (s *pumpedSocket) write(a, b []byte) (n int, err error) {
	s.pumps.mu.Lock()
	defer s.pumps.mu.Unlock()
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	for _, part := range [][]byte{a, b} {
		part = part[:min(len(part), pumpBuffer-s.out.Len())]
		s.out.Write(part)
		n += len(part)
	}
	s.changed.Broadcast()
	return n, nil
}

// awaitRoom has nothing to do: the socket is made ready after every write.
func (s *pumpedSocket) awaitRoom(bool) {}

func (s *pumpedSocket) drained() bool {
	s.pumps.mu.Lock()
	defer s.pumps.mu.Unlock()
	return s.writeErr != nil || s.out.Len() == 0 && !s.writing
}

func (s *pumpedSocket) counters() (counters, bool) { return counters{}, false }

// discard has nothing to do: only a socket with counters is asked to.
func (s *pumpedSocket) discard() {}

func (s *pumpedSocket) close() {
	_ = s.nc.SetWriteDeadline(time.Now().Add(lingerTime)) // if it is closed already, so much the better
	s.pumps.mu.Lock()
	defer s.pumps.mu.Unlock()
	s.closed = true
	s.changed.Broadcast()
}
